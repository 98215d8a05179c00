//! Random sequences of configurations: each apply converges, in order, and a destroy leaves nothing.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::cloud::Cloud;

const BLOCKS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Instances {
    One,
    Count(u8),
    ForEach(u8),
    /// A count that is unknown while something that the block uses is yet to be applied.
    LateCount(u8),
}

#[derive(Clone, Debug)]
pub struct Block {
    instances: Instances,
    /// Which of the earlier blocks it uses.
    uses: [bool; BLOCKS],
    /// A change to this replaces its objects.
    generation: u8,
    /// A change to this updates them.
    revision: u8,
    create_before_destroy: bool,
    through_local: bool,
}

type Configuration = Vec<Option<Block>>;

pub fn configurations() -> impl Strategy<Value = Vec<Configuration>> {
    let instances = prop_oneof![
        Just(Instances::One),
        (0..3u8).prop_map(Instances::Count),
        (0..3u8).prop_map(Instances::ForEach),
        (1..3u8).prop_map(Instances::LateCount),
    ];
    let block = (instances, any::<[bool; BLOCKS]>(), 0..2u8, 0..2u8, prop::bool::weighted(0.25), any::<bool>());
    let block = block.prop_map(|(instances, uses, generation, revision, create_before_destroy, through_local)| Block {
        instances,
        uses,
        generation,
        revision,
        create_before_destroy,
        through_local,
    });
    prop::collection::vec(prop::collection::vec(prop::option::weighted(0.85, block), BLOCKS), 3)
}

fn used(configuration: &Configuration, index: usize) -> Vec<usize> {
    let uses = |other: &usize| {
        configuration[*other].is_some() && configuration[index].as_ref().is_some_and(|b| b.uses[*other])
    };
    (0..index).filter(uses).collect()
}

pub fn text(configuration: &Configuration) -> String {
    let mut text = String::new();
    for (index, block) in configuration.iter().enumerate() {
        let Some(block) = block else { continue };
        let computed = |other: usize| match configuration[other].as_ref().map(|block| block.instances) {
            Some(Instances::One) => format!("[test_object.r{other}.computed]"),
            _ => format!("[for object in test_object.r{other} : object.computed]"),
        };
        let inputs = format!(
            "md5(jsonencode([{}]))",
            used(configuration, index).into_iter().map(computed).collect::<Vec<_>>().join(", ")
        );
        text += &format!("locals {{ inputs_{index} = {inputs} }}\n");
        let inputs = if block.through_local { format!("local.inputs_{index}") } else { inputs };
        let (repetition, key) = match block.instances {
            Instances::One => (String::new(), "one"),
            Instances::Count(count) => (format!("count = {count}"), "${count.index}"),
            Instances::ForEach(count) => {
                (format!("for_each = {{ for i in range({count}) : \"k${{i}}\" => i }}"), "${each.key}")
            }
            Instances::LateCount(count) => (format!("count = length({inputs}) - 32 + {count}"), "${count.index}"),
        };
        let Block { generation, revision, create_before_destroy, .. } = block;
        text += &format!(
            "resource \"test_object\" \"r{index}\" {{\n{repetition}\nname = \"r{index}.{key}.{generation}\"\n\
             value = \"{revision} ${{{inputs}}}\"\nlifecycle {{ create_before_destroy = {create_before_destroy} }}\n}}\n"
        );
    }
    text
}

/// Where a block's operations of some kinds stand in the log.
fn positions(operations: &[String], verbs: &[&str], block: usize) -> Vec<usize> {
    let is_wanted = |line: &String| verbs.iter().any(|verb| line.starts_with(&format!("{verb} test_object r{block}.")));
    operations.iter().enumerate().filter(|(_, line)| is_wanted(line)).map(|(position, _)| position).collect()
}

fn assert_order(operations: &[String], verbs: &[&str], first: usize, second: usize) {
    let (earlier, later) = (positions(operations, verbs, first), positions(operations, verbs, second));
    let in_order = earlier.last().zip(later.first()).is_none_or(|(earlier, later)| earlier < later);
    assert!(in_order, "{verbs:?} of r{first} must come before that of r{second}: {operations:#?}");
}

fn edges(configuration: &Configuration) -> impl Iterator<Item = (usize, usize)> {
    (0..BLOCKS).flat_map(|user| used(configuration, user).into_iter().map(move |dependency| (user, dependency)))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, rng_seed: RngSeed::Fixed(2), failure_persistence: None, max_shrink_iters: 8, ..Default::default() })]

    #[test]
    fn every_apply_converges_in_order(configurations in configurations()) {
        let (cloud, mut before) = (Cloud::new(""), &vec![None; BLOCKS]);
        for configuration in &configurations {
            cloud.write("main.tf", text(configuration));
            let run = cloud.answer("apply -auto-approve", "");
            if run.code != 0 {
                assert!(run.stderr.contains("Replacement has deferred dependents"), "{}", run.stderr);
                cloud.ok("destroy -auto-approve");
                cloud.take_operations();
                cloud.ok("apply -auto-approve");
            }
            let operations = cloud.take_operations();
            for (user, dependency) in edges(configuration) {
                assert_order(&operations, &["create", "update"], dependency, user);
            }
            for (user, dependency) in edges(before) {
                assert_order(&operations, &["delete"], user, dependency);
            }
            cloud.ok("plan -detailed-exitcode");
            assert_eq!(cloud.tracked(), cloud.objects());
            before = configuration;
        }
        cloud.ok("destroy -auto-approve");
        let operations = cloud.take_operations();
        for (user, dependency) in edges(before) {
            assert_order(&operations, &["delete"], user, dependency);
        }
        assert_eq!((cloud.tracked(), cloud.objects()), (vec![], vec![]));
    }
}
