use proptest::prelude::*;

use super::*;
use crate::strategies::{bytes, random_bytes, seeded};

fn with_header(body: &[u8]) -> Vec<u8> {
    [&[0; HEADER_BYTES], body].concat()
}

/// More answers about a step than most records have bytes.
fn answers(records: &mut Records, step: usize) -> Vec<usize> {
    records.turn_to(Topic::Step(step));
    (0..60).map(|_| records.below(100)).collect()
}

fn all_answers(input: &[u8]) -> Vec<Vec<usize>> {
    let mut records = Records::new(input, usize::MAX);
    (0..records.outline.step_count()).map(|step| answers(&mut records, step)).collect()
}

/// Records that have been told of `count` values, with names that depend on `seed`.
fn with_values(seed: &[u8], count: usize) -> (Records<'_>, Vec<Value>) {
    let mut records = Records::new(seed, 1);
    records.turn_to(Topic::Mix);
    let values: Vec<Value> = (0..count).map(Value::new).collect();
    for &value in &values {
        records.introduce(value);
    }
    (records, values)
}

#[test]
fn marks_outline_the_function() {
    let input = with_header(&[1, STEP_MARK, 2, STEP_MARK + 32, BLOCK_MARK, BLOCK_MARK, STEP_MARK]);
    let outline = Records::new(&input, 100).outline;
    let steps: Vec<_> = (0..outline.block_count()).map(|block| outline.steps_of(block)).collect();
    assert_eq!(steps, [0..2, 2..2, 2..3]);

    assert_eq!(Records::new(&input, 4).outline.size(), 4);
    assert_eq!(Records::new(&[], 100).outline.size(), 1);
}

#[test]
fn a_copied_record_has_a_name_of_its_own() {
    let input = with_header(&[STEP_MARK, 1, 2, 3, STEP_MARK, 1, 2, 3]);
    let steps = Records::new(&input, 100).steps;
    assert_eq!(steps[0].bytes, steps[1].bytes);
    assert_ne!(steps[0].name, steps[1].name);
}

#[test]
fn every_number_is_the_answer_of_a_byte_that_is_no_mark() {
    for count in 1..=128 {
        let mut reached = vec![false; count];
        for byte in (0..=u8::MAX).filter(|&byte| Mark::of(byte).is_none()) {
            let input = with_header(&[STEP_MARK, 0, 0, byte]);
            let mut records = Records::new(&input, 2);
            records.turn_to(Topic::Step(0));
            reached[records.below(count)] = true;
        }
        assert!(!reached.contains(&false), "of {count}");
    }
}

#[test]
fn pools_that_differ_in_a_value_become_the_same_again() {
    const CAPACITY: usize = 12;
    for seed in 0..=u8::MAX {
        let seed = [seed];
        let (mut records, values) = with_values(&seed, 16 * CAPACITY);
        let mut pools = [values[..CAPACITY].to_vec(), values[1..=CAPACITY].to_vec()];
        for pool in &mut pools {
            for &value in &values[CAPACITY + 1..] {
                records.evict(pool);
                pool.push(value);
            }
        }
        assert_eq!(pools[0], pools[1]);
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn answers_are_in_range(input in bytes(8), count in 1..1000_usize) {
        let mut records = Records::new(&input, 1);
        records.turn_to(Topic::Mix);
        prop_assert!(records.below(count) < count);
        prop_assert!(!records.percent(0));
        prop_assert!(records.percent(100));
        prop_assert!((-300..=300).contains(&records.immediate(-300, 300)));
    }

    #[test]
    fn a_field_is_answered_alike_whatever_the_one_before_asked(input in bytes(8), asked in 0..9) {
        let second_field = |asked| {
            let mut records = Records::new(&input, 1);
            records.turn_to(Topic::Mix);
            records.start_field(2);
            for _ in 0..asked {
                records.below(10);
            }
            records.start_field(2);
            [records.below(100), records.below(100), records.below(100)]
        };
        prop_assert_eq!(second_field(asked), second_field(0));
    }

    #[test]
    fn inserted_bytes_leave_all_other_steps_alone(seed: u64, at in HEADER_BYTES..1000) {
        let mut input = random_bytes(seed, 1000);
        // With no two marks close together, no two records have the same name.
        input.retain(|&byte| Mark::of(byte).is_none());
        input.resize(1000, 0);
        for (number, start) in (HEADER_BYTES..990).step_by(30).enumerate() {
            input[start] = STEP_MARK;
            input[start + 1] = 2 * number as u8;
        }
        let before = all_answers(&input);
        input.splice(at..at, [255, 255, 255]);
        let after = all_answers(&input);

        prop_assert_eq!(before.len(), after.len());
        prop_assert!(before.iter().zip(&after).filter(|(old, new)| old != new).count() <= 1);
    }

    #[test]
    fn removing_a_candidate_that_lost_changes_no_choice(input in bytes(4), removed in 0..10_usize) {
        let (mut records, mut values) = with_values(&input, 10);
        records.turn_to(Topic::Mix);
        let winner = records.pick_value(&values).unwrap();

        let removed = values.remove(removed);
        records.turn_to(Topic::Mix);
        prop_assert_eq!(records.pick_value(&values) == Some(winner), removed != winner);
    }
}
