pub mod identity;
pub mod mesh;
