//! Tests of the real binary. They share one crate, since each crate costs a link.

mod analysis;
mod anchor;
mod calendar;
mod changes;
mod cluster;
mod default_origins;
mod divergence;
mod exchange;
mod explain;
mod external;
mod faults;
mod fetch;
mod harness;
mod look_ahead;
mod panels;
mod past_errors;
mod programs;
mod published;
mod random_studies;
mod report;
mod resume;
mod stability;
mod strategy;
mod study_file;
mod tutorial;
