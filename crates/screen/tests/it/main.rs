mod injection;
mod texts;
mod values;
mod workloads;
