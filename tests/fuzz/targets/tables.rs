//! The CSV reader returns a dataset or an error for any input.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| graveyard_fuzz::check_reader("fuzz.csv", bytes));
