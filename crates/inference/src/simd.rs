//! Plain loops, compiled once for each width of SIMD and chosen at run time.

use rten_simd::{Isa, SimdOp};

/// Runs `work` with the widest vector instructions that this processor has.
///
/// Only code inlined into `work` benefits, so mark the closure and its helpers `#[inline(always)]`.
pub(crate) fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    struct Work<F>(F);

    impl<T, F: FnOnce() -> T> SimdOp for Work<F> {
        type Output = T;

        #[inline(always)]
        fn eval<I: Isa>(self, _: I) -> T {
            self.0()
        }
    }

    Work(work).dispatch()
}

/// The low byte of the integer nearest to `value`.
///
/// Adding 1.5 × 2²³ leaves that integer in the mantissa. Unlike `round` and a saturating cast,
/// this compiles to one vector instruction.
#[inline(always)]
pub(crate) fn nearest_byte(value: f32) -> u8 {
    (value + 12_582_912.0).to_bits() as u8
}

/// Appends `values` to `out` as two's complement integers up to `±limit`, and returns what an
/// integer step is worth.
pub(crate) fn quantise(values: &[f32], limit: f32, out: &mut Vec<u8>) -> f32 {
    let (min, max) = rten_vecmath::MinMax::new(values).dispatch();
    let step = max.max(-min) / limit;
    let (step, inverse) = if step.is_normal() { (step, step.recip()) } else { (0.0, 0.0) };
    out.extend(values.iter().map(|value| nearest_byte(value * inverse)));
    step
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_magnitude_becomes_the_limit() {
        let mut out = Vec::new();
        assert_eq!(quantise(&[-254.0, 0.0, 3.1, 100.0], 127.0, &mut out), 2.0);
        assert_eq!(out.iter().map(|&byte| byte as i8).collect::<Vec<_>>(), [-127, 0, 2, 50]);
    }
}
