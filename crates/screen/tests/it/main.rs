mod apart;
mod honest;
mod injection;
mod texts;
mod values;
mod workloads;
