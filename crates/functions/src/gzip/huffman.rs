//! Canonical Huffman codes of limited length.

pub struct Code {
    pub lengths: Vec<u8>,
    /// Each symbol's bits, reversed, as the stream wants them.
    pub bits: Vec<u16>,
}

impl Code {
    pub fn from_lengths(lengths: Vec<u8>) -> Code {
        let mut bits = vec![0; lengths.len()];
        let mut next = 0u32;
        for length in 1..=15 {
            next <<= 1;
            for symbol in (0..lengths.len()).filter(|symbol| lengths[*symbol] == length) {
                bits[symbol] = (next as u16).reverse_bits() >> (16 - length);
                next += 1;
            }
        }
        Code { lengths, bits }
    }

    /// The best code for symbols that occur `counts` times, by the package-merge method.
    pub fn optimal(counts: &[usize], longest: usize) -> Code {
        let mut used: Vec<usize> = (0..counts.len()).filter(|symbol| counts[*symbol] > 0).collect();
        used.sort_by_key(|symbol| counts[*symbol]);
        // An item is a weight and whether it is a symbol. At equal weight, packages come first.
        let mut levels: Vec<Vec<(usize, bool)>> = Vec::new();
        for _ in 0..longest.min(used.len().saturating_sub(1)).max(1) {
            let below = levels.last().map_or(&[][..], Vec::as_slice);
            let packages = below.as_chunks::<2>().0.iter().map(|pair| (pair[0].0 + pair[1].0, false));
            let mut items: Vec<_> = packages.chain(used.iter().map(|symbol| (counts[*symbol], true))).collect();
            items.sort();
            levels.push(items);
        }
        let mut lengths = vec![0; counts.len()];
        let mut wanted = (2 * used.len()).saturating_sub(2).max(used.len());
        for items in levels.iter().rev() {
            let symbols = items.iter().take(wanted).filter(|(_, is_symbol)| *is_symbol).count();
            used[..symbols].iter().for_each(|symbol| lengths[*symbol] += 1);
            wanted = 2 * (wanted - symbols);
        }
        Code::from_lengths(lengths)
    }

    /// The bits that symbols occurring `counts` times take.
    pub fn cost(&self, counts: &[usize]) -> usize {
        counts.iter().zip(&self.lengths).map(|(count, length)| count * usize::from(*length)).sum()
    }

    /// The lengths up to the last symbol that has a code.
    pub fn used_lengths(&self) -> &[u8] {
        &self.lengths[..self.lengths.iter().rposition(|length| *length > 0).map_or(0, |last| last + 1)]
    }
}
