//! Parsing any reply line returns an error or a forecast with the requested number of steps.

#![no_main]

use graveyard::models::protocol::Reply;

libfuzzer_sys::fuzz_target!(|line: &str| {
    if let Ok(Ok(answer)) = Reply::parse(line, 7, 2).map(Reply::into_forecast) {
        assert_eq!(answer.path.len(), 2);
    }
    if let Ok(replies) = Reply::parse_list(line, 7, &[2, 2]) {
        assert_eq!(replies.len(), 2);
        assert!(replies.into_iter().flat_map(Reply::into_forecast).all(|it| it.path.len() == 2));
    }
});
