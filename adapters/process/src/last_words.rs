//! The end of what a child has printed, for the message about its death.
//!
//! However much it prints, only the last [`KEPT_BYTES`] are kept.

/// Enough for a panic's message, or the end of a traceback.
const KEPT_BYTES: usize = 4096;

/// The last bytes that a child printed. They need not be text.
#[derive(Default)]
pub struct LastWords {
    bytes: Vec<u8>,
}

impl LastWords {
    /// Adds what has just been printed, and forgets the oldest.
    pub fn push(&mut self, printed: &[u8]) {
        self.bytes.extend_from_slice(printed);
        if self.bytes.len() <= KEPT_BYTES {
            return;
        }
        // A cut inside a character would leave its last bytes, of which there are at most three.
        let cut = self.bytes.len() - KEPT_BYTES;
        let following = self.bytes[cut..].iter().take(3);
        let rest_of_character = following.take_while(|&&byte| continues_character(byte)).count();
        self.bytes.drain(..cut + rest_of_character);
    }

    /// Forgets all of it.
    pub fn clear(&mut self) {
        self.bytes.clear();
    }

    /// The words, with no blank space around them.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).trim().to_owned()
    }
}

/// Whether a byte of UTF-8 is other than the first of its character.
fn continues_character(byte: u8) -> bool {
    byte & 0b1100_0000 == 0b1000_0000
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_joined_even_inside_a_character() {
        let mut words = LastWords::default();
        for byte in "\n  Mössenböck\n".bytes() {
            words.push(&[byte]);
        }
        assert_eq!(words.text(), "Mössenböck");
    }

    #[test]
    fn only_the_end_is_kept() {
        let mut words = LastWords::default();
        words.push(b"first");
        words.push(&[b'.'; 3 * KEPT_BYTES]);
        words.push(b"last");
        assert_eq!(words.text(), ".".repeat(KEPT_BYTES - 4) + "last");
    }

    #[test]
    fn the_cut_leaves_no_half_of_a_character() {
        let mut words = LastWords::default();
        words.push("€".repeat(KEPT_BYTES).as_bytes());
        assert_eq!(words.text(), "€".repeat(KEPT_BYTES / "€".len()));
    }

    #[test]
    fn bytes_that_are_no_text_are_replaced() {
        let mut words = LastWords::default();
        words.push(b"a\xffb");
        assert_eq!(words.text(), "a\u{fffd}b");
    }
}
