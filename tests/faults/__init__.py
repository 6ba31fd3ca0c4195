"""The fault run, its checker, and a disk that loses and refuses writes."""
