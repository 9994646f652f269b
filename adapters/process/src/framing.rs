//! Where one message on a pipe ends and the next begins.
//!
//! A pipe hands over bytes in pieces of any size. Between our own processes a message is a *frame*:
//! its length in eight bytes, and then its bincode. To and from a command it is a line of JSON.

use std::io::{self, Read};

use serde::Serialize;
use serde::de::DeserializeOwned;

const HEADER_BYTES: usize = size_of::<u64>();

/// Room for most functions and allocations, so that a frame seldom grows while it is written.
const USUAL_FRAME_BYTES: usize = 8192;

/// How the messages on a pipe are set apart.
#[derive(Clone, Copy, Debug)]
pub enum Framing {
    Frames,
    /// Blank lines before a message are no messages.
    Lines,
}

impl Framing {
    /// Whether `received` holds a whole message, given that its first `seen` bytes did not.
    pub fn is_whole(self, received: &[u8], seen: usize) -> bool {
        match self {
            Framing::Frames => match received.split_first_chunk() {
                Some((header, body)) => body.len() as u64 >= u64::from_le_bytes(*header),
                None => false,
            },
            // The first test keeps a long line from being searched again for each piece of it.
            Framing::Lines => {
                received[seen..].contains(&b'\n') && received.trim_ascii_start().contains(&b'\n')
            }
        }
    }
}

/// A message as a line of JSON.
pub fn to_line(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).expect("messages are plain data");
    line.push(b'\n');
    line
}

/// A message as a frame.
pub fn to_frame(message: &impl Serialize) -> Vec<u8> {
    let mut frame = Vec::with_capacity(USUAL_FRAME_BYTES);
    frame.resize(HEADER_BYTES, 0);
    bincode::serialize_into(&mut frame, message).expect("messages are plain data");
    let length = (frame.len() - HEADER_BYTES) as u64;
    frame[..HEADER_BYTES].copy_from_slice(&length.to_le_bytes());
    frame
}

/// The message in a whole frame, unless it is garbled.
pub fn from_frame<T: DeserializeOwned>(frame: &[u8]) -> Option<T> {
    bincode::deserialize(frame.get(HEADER_BYTES..)?).ok()
}

/// Waits for the next frame, and takes no byte beyond it. The writer must be our own code, as the
/// length is believed. `body` is a buffer to use again.
pub fn read_frame<T: DeserializeOwned>(mut from: impl Read, body: &mut Vec<u8>) -> io::Result<T> {
    let mut header = [0; HEADER_BYTES];
    from.read_exact(&mut header)?;
    body.resize(u64::from_le_bytes(header) as usize, 0);
    from.read_exact(body)?;
    bincode::deserialize(body).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many bytes have come when a message is first whole, if they come `piece` at a time.
    fn whole_at(framing: Framing, bytes: &[u8], piece: usize) -> Option<usize> {
        for seen in (0..bytes.len()).step_by(piece) {
            let received = bytes.len().min(seen + piece);
            if framing.is_whole(&bytes[..received], seen) {
                return Some(received);
            }
        }
        None
    }

    #[test]
    fn a_frame_is_whole_at_its_last_byte_however_it_is_cut() {
        let frame = to_frame(&"two\nlines");
        for piece in 1..=frame.len() {
            assert_eq!(whole_at(Framing::Frames, &frame, piece), Some(frame.len()));
        }
        assert_eq!(from_frame::<String>(&frame).unwrap(), "two\nlines");
    }

    #[test]
    fn a_line_is_whole_at_its_end_however_it_is_cut() {
        let bytes = [b"\n \r\n".as_slice(), &to_line(&"two\nlines")].concat();
        for piece in 1..=bytes.len() {
            assert_eq!(whole_at(Framing::Lines, &bytes, piece), Some(bytes.len()));
        }
    }

    #[test]
    fn blank_lines_and_unfinished_ones_are_no_message() {
        assert_eq!(whole_at(Framing::Lines, b"\n\n \n{}", 1), None);
    }

    #[test]
    fn frames_are_read_one_at_a_time() {
        let bytes = [to_frame(&vec![7_u8; 100]), to_frame(&vec![8_u8])].concat();
        let mut pipe = bytes.as_slice();
        let mut body = Vec::new();
        assert_eq!(read_frame::<Vec<u8>>(&mut pipe, &mut body).unwrap(), [7; 100]);
        assert_eq!(read_frame::<Vec<u8>>(&mut pipe, &mut body).unwrap(), [8]);
        let end = read_frame::<Vec<u8>>(&mut pipe, &mut body).unwrap_err();
        assert_eq!(end.kind(), io::ErrorKind::UnexpectedEof);
    }

    #[test]
    fn a_garbled_frame_is_no_message() {
        assert_eq!(from_frame::<String>(b"short"), None);
        // As a string, this claims more bytes than any computer has.
        assert_eq!(from_frame::<String>(&to_frame(&u64::MAX)), None);
    }
}
