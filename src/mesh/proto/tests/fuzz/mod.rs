//! What must hold whatever a peer sends.

mod frames;
mod hellos;
mod session;

pub use self::frames::{FRAMES, LINK, SIGNED_FRAMES};
pub use self::hellos::{BEACONS, HELLOS};
pub use self::session::SESSION;
