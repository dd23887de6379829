// SPDX-License-Identifier: Apache-2.0

struct Cart<T>(T);

impl<T: Into<u64> + Copy> Cart<T> {
    #[inline(never)]
    fn total(&self, n_rounds: u64) -> u64 {
        let mut sum: u64 = self.0.into();
        for _ in 0..n_rounds {
            sum = unsafe { std::ptr::read_volatile(&sum) }.wrapping_mul(sum) ^ 1;
        }
        sum
    }
}

fn main() {
    let n = std::env::args().count() as u32;
    println!("{}", Cart(n).total(u64::from(n) * 150_000_000));
}
