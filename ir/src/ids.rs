//! Typed indices. Each names an entry of one table of a machine, a function or an allocation.

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $raw:ident, $format:literal) => {
        index_vec::define_index_type! {
            $(#[$doc])*
            pub struct $name = $raw;
            DEBUG_FORMAT = $format;
            DISPLAY_FORMAT = $format;
        }
    };
}

id!(
    /// A virtual register.
    Value, u32, "v{}"
);
id!(
    /// A basic block. Block 0 is the entry.
    BlockId, u32, "b{}"
);
id!(
    /// An instruction, counted through the whole function.
    InstId, u32, "i{}"
);
id!(
    /// An edit of an allocation.
    EditId, u32, "edit {}"
);
id!(
    /// A physical register, or a named part or tuple of registers.
    Reg, u16, "register {}"
);
id!(
    /// A register unit: a run of bytes that every register holds wholly or not at all.
    Unit, u16, "unit {}"
);
id!(
    /// A register class.
    ClassId, u16, "class {}"
);
id!(
    /// A sub-register index: a named range of a value's bytes.
    SubReg, u16, "sub-register {}"
);
id!(
    /// A calling convention, which is also a call mask.
    ConventionId, u16, "convention {}"
);
