//! The tables that regproof comes with, which `tables/update.sh` wrote.

/// Declares [`RELEASES`], and includes each target's file for each of them.
macro_rules! built_in {
    ($($release:literal),*) => {
        /// The releases of LLVM that every target has tables for, oldest first.
        pub const RELEASES: [u32; [$($release),*].len()] = [$($release),*];

        const FILES: &[(&str, [&str; RELEASES.len()])] = &[
            ("x86-64", [$(include_str!(concat!("../../tables/x86-64-", $release, ".txt"))),*]),
            ("aarch64", [$(include_str!(concat!("../../tables/aarch64-", $release, ".txt"))),*]),
            ("hexagon", [$(include_str!(concat!("../../tables/hexagon-", $release, ".txt"))),*]),
        ];
    };
}

built_in!(19, 22);

/// The file of the target with this name, for this very release.
pub fn text(target: &str, release: u32) -> Option<&'static str> {
    let (_, texts) = FILES.iter().find(|(name, _)| *name == target)?;
    Some(texts[RELEASES.iter().position(|&known| known == release)?])
}
