//! Random bits that are the same on any computer: Steele, Lea and Flood's SplitMix64.
//!
//! It is written out so that the kernel needs no crate for it. Poor bits could make the interpreter
//! miss a fault, but never report one that did not happen.

/// The odd number nearest to 2^64 divided by the golden ratio.
const GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;

pub struct Random {
    state: u64,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self { state: seed }
    }

    fn next_u64(&mut self) -> u64 {
        self.state = self.state.wrapping_add(GAMMA);
        let mut bits = self.state;
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    }

    /// SplitMix's mix for 32 bits, which is shorter, and of which only the high half is good.
    pub fn next_u32(&mut self) -> u32 {
        self.state = self.state.wrapping_add(GAMMA);
        let mut bits = self.state;
        bits = (bits ^ (bits >> 33)).wrapping_mul(0x62a9_d9ed_7997_05f5);
        bits = (bits ^ (bits >> 28)).wrapping_mul(0xcb24_d0a5_c88c_35b3);
        (bits >> 32) as u32
    }

    pub fn bytes(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(len.next_multiple_of(8));
        while bytes.len() < len {
            if len - bytes.len() > 4 {
                bytes.extend_from_slice(&self.next_u64().to_le_bytes());
            } else {
                bytes.extend_from_slice(&self.next_u32().to_le_bytes());
            }
        }
        bytes.truncate(len);
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_the_known_first_numbers_of_splitmix64() {
        let mut random = Random::new(0);
        assert_eq!(random.next_u64(), 0xe220_a839_7b1d_cdaf);
        assert_eq!(random.next_u64(), 0x6e78_9e6a_a1b9_65f4);
        assert_eq!(random.bytes(6), 0x06c4_5d18_8009_454f_u64.to_le_bytes()[..6]);
    }
}
