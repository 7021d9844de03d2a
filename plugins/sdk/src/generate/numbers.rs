//! Numbers near the boundaries where code tends to be off by one.

use crate::draw;

/// A size up to `max`: half of the time small, and otherwise next to a power of two or of ten.
pub fn size(max: usize) -> usize {
    let powers =
        |base: usize| std::iter::successors(Some(base), move |power| power.checked_mul(base));
    let mut boundaries: Vec<usize> = powers(2)
        .chain(powers(10))
        .filter(|&power| power <= max)
        .collect();
    boundaries.push(max);
    boundaries.sort_unstable();
    draw::span(|| {
        let at_boundary = draw::boolean(0.5);
        let small = draw::size(0..=max.min(40));
        let near = size_near(draw::pick(&boundaries));
        if at_boundary { near.min(max) } else { small }
    })
}

/// `boundary` itself, or a size just below or above it.
pub fn size_near(boundary: usize) -> usize {
    boundary.saturating_add_signed(draw::weighted(&[(3, 0), (1, -1), (3, 1), (1, 2)]))
}

/// An exit code from 1 to 255, often one that shells and supervisors give a meaning of their own.
pub fn exit_code() -> u8 {
    draw::span(|| {
        let special = draw::boolean(0.5);
        let any = draw::integer(1..=255) as u8;
        let meaningful = draw::pick(&[
            1, 2, 124, 125, 126, 127, 128, 129, 130, 137, 139, 143, 254, 255,
        ]);
        if special { meaningful } else { any }
    })
}
