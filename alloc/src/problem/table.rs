//! A list for each value, all in one buffer. A value with an empty list costs next to nothing, and
//! a compiler's numbering leaves many such.

use std::ops::{Index, Range};

use index_vec::IndexVec;
use regproof_ir::Value;

/// The start and the end of a list in the buffer. A vector of arrays of zeros comes from the
/// allocator with no pass to fill it, which one of structs would need.
type Bounds = [u32; 2];

pub struct Table<T> {
    bounds: IndexVec<Value, Bounds>,
    items: Vec<T>,
    /// The values whose list is not empty, in the order in which they first got an item.
    keys: Vec<Value>,
}

fn positions([start, end]: Bounds) -> Range<usize> {
    start as usize..end as usize
}

impl<T: Copy> Table<T> {
    /// An empty list for each of `value_count` values.
    pub fn new(value_count: usize) -> Self {
        Self { bounds: vec![[0, 0]; value_count].into(), items: Vec::new(), keys: Vec::new() }
    }

    /// Puts each item in the list of the value that `key_of` gives, keeping their order.
    pub fn grouped(
        value_count: usize,
        items: &[(Value, T)],
        key_of: impl Fn(Value) -> Value,
    ) -> Self {
        let mut table = Self::new(value_count);
        let Some(&(_, filler)) = items.first() else { return table };

        // Each list's end first counts its items.
        table.keys.reserve(items.len());
        for &(value, _) in items {
            let key = key_of(value);
            let [_, count] = &mut table.bounds[key];
            if *count == 0 {
                table.keys.push(key);
            }
            *count += 1;
        }
        // Then each list starts empty, with room for that many before the next.
        let mut start = 0;
        for &key in &table.keys {
            let [_, count] = table.bounds[key];
            table.bounds[key] = [start, start];
            start += count;
        }
        table.items = vec![filler; items.len()];
        for &(value, item) in items {
            let [_, end] = &mut table.bounds[key_of(value)];
            table.items[*end as usize] = item;
            *end += 1;
        }
        table
    }

    /// Gives its list to a value that has none.
    pub fn set(&mut self, value: Value, items: impl IntoIterator<Item = T>) {
        debug_assert!(self[value].is_empty());
        let start = self.items.len() as u32;
        self.items.extend(items);
        let end = self.items.len() as u32;
        self.bounds[value] = [start, end];
        if start < end {
            self.keys.push(value);
        }
    }

    /// Makes room for this many short lists.
    pub fn reserve(&mut self, lists: usize) {
        self.keys.reserve(lists);
        self.items.reserve(lists * 2);
    }

    /// The values whose list is not empty.
    pub fn keys(&self) -> &[Value] {
        &self.keys
    }

    /// Puts each list in order, keeping equal items as they are.
    pub fn sort_each<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        for &value in &self.keys {
            let list = &mut self.items[positions(self.bounds[value])];
            // Nearly all are in order already, and to see that is quicker than to call the sort.
            if !list.is_sorted_by_key(&key) {
                list.sort_by_key(&key);
            }
        }
    }
}

impl<T> Index<Value> for Table<T> {
    type Output = [T];
    fn index(&self, value: Value) -> &[T] {
        &self.items[positions(self.bounds[value])]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing;

    #[test]
    fn an_empty_list_makes_no_key() {
        let mut table = Table::new(3);
        table.set(Value::new(2), ['a', 'b']);
        table.set(Value::new(0), []);
        assert_eq!(table.keys(), [Value::new(2)]);
        assert_eq!(table[Value::new(2)], ['a', 'b']);
    }

    proptest! {
        #![proptest_config(testing::seeded())]

        #[test]
        fn agrees_with_a_vector_for_each_value(
            items in prop::collection::vec(((0..12usize).prop_map(Value::new), 0..100u8), 0..40),
        ) {
            let mut table = Table::grouped(12, &items, |value| Value::new(value.index() / 2));
            table.sort_each(|item| item / 10);
            let mut lists = vec![Vec::new(); 12];
            let mut keys = Vec::new();
            for (value, item) in items {
                let key = value.index() / 2;
                if lists[key].is_empty() {
                    keys.push(Value::new(key));
                }
                lists[key].push(item);
            }
            prop_assert_eq!(table.keys(), keys);
            for (key, list) in lists.iter_mut().enumerate() {
                list.sort_by_key(|item| item / 10);
                prop_assert_eq!(&table[Value::new(key)], &list[..]);
            }
        }
    }
}
