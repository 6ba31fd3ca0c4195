mod apart;
mod injection;
mod texts;
mod values;
mod workloads;
