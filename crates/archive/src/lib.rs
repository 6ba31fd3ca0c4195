//! Moves the journal's old records into a folder or an S3 bucket.
