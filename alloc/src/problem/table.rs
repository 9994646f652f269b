//! A list for each value, all in one buffer. A value with an empty list costs next to nothing, and
//! a compiler's numbering leaves many such.

use std::ops::{Index, IndexMut};

use index_vec::{IndexVec, index_vec};
use regproof_ir::Value;

pub struct Table<T> {
    spans: IndexVec<Value, (u32, u32)>,
    items: Vec<T>,
    /// The values whose list is not empty, in the order in which they first got an item.
    keys: Vec<Value>,
}

impl<T: Copy> Table<T> {
    pub fn new(count: usize) -> Self {
        Self { spans: index_vec![(0, 0); count], items: Vec::new(), keys: Vec::new() }
    }

    /// Each item goes to the list of the value that `key` gives, in order.
    pub fn grouped(count: usize, items: &[(Value, T)], key: impl Fn(Value) -> Value) -> Self {
        let mut table = Self::new(count);
        table.keys.reserve(items.len());
        for &(value, _) in items {
            let size = &mut table.spans[key(value)].1;
            if *size == 0 {
                table.keys.push(key(value));
            }
            *size += 1;
        }
        table.keys.iter().fold(0, |start, &value| {
            start + std::mem::replace(&mut table.spans[value], (start, start)).1
        });
        table.items = items.first().map_or(Vec::new(), |&(_, filler)| vec![filler; items.len()]);
        for &(value, item) in items {
            let end = &mut table.spans[key(value)].1;
            table.items[*end as usize] = item;
            *end += 1;
        }
        table
    }

    /// Replaces a value's list.
    pub fn set(&mut self, value: Value, items: impl IntoIterator<Item = T>) {
        let start = self.items.len() as u32;
        self.items.extend(items);
        let span = (start, self.items.len() as u32);
        let (old_start, old_end) = std::mem::replace(&mut self.spans[value], span);
        if old_start == old_end && span.0 < span.1 {
            self.keys.push(value);
        }
    }

    pub fn reserve(&mut self, lists: usize) {
        self.keys.reserve(lists);
        self.items.reserve(lists * 2);
    }

    pub fn keys(&self) -> &[Value] {
        &self.keys
    }

    /// Puts each list in order, keeping equal items as they are.
    pub fn sort_each<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        for index in 0..self.keys.len() {
            let value = self.keys[index];
            if !self[value].is_sorted_by_key(&key) {
                self[value].sort_by_key(&key);
            }
        }
    }
}

impl<T> Index<Value> for Table<T> {
    type Output = [T];
    fn index(&self, value: Value) -> &[T] {
        let (start, end) = self.spans[value];
        &self.items[start as usize..end as usize]
    }
}

impl<T> IndexMut<Value> for Table<T> {
    fn index_mut(&mut self, value: Value) -> &mut [T] {
        let (start, end) = self.spans[value];
        &mut self.items[start as usize..end as usize]
    }
}
