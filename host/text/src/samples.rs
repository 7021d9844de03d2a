//! Text for property tests.

use proptest::prelude::*;

/// Text made of the pieces that mean something to a terminal, to Markdown or to a browser.
pub fn hostile() -> impl Strategy<Value = String> {
    let pieces = "` ``` ~~~ * _ \\ | [ ] ( ) ! : < > & # - + = $ 1. x a [ab] é @team #12 &lt; [x] \
            ](u) ]: <b> <!-- http://e.test www.e.test \n \r \t \0 \x1b \x1b[31m \x1b]0;t\x07 \u{9b} \u{202e}";
    let pieces: Vec<_> = pieces.split(' ').chain([" ", " ", " ", "\n\n"]).collect();
    let piece = prop_oneof![9 => prop::sample::select(pieces).prop_map(String::from), 1 => "(?s)."];
    prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
}
