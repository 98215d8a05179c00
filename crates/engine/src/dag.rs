//! A directed graph of integer nodes: its order, its cycles, and running it. Every algorithm is iterative.

use std::cmp::Reverse;
use std::collections::VecDeque;

use futures_util::StreamExt;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;

pub type NodeId = usize;

/// For each node, the nodes that it waits for.
#[derive(Clone, Debug, Default)]
pub struct Dag {
    pub dependencies: Vec<Vec<NodeId>>,
}

/// What starting a node gave. `false` skips everything that waits for it.
pub enum Work<'a> {
    Done(bool),
    Pending(LocalBoxFuture<'a, bool>),
}

impl Dag {
    pub(crate) fn len(&self) -> usize {
        self.dependencies.len()
    }

    pub fn reversed(&self) -> Dag {
        let mut needs = vec![Vec::new(); self.len()];
        for (node, needed) in self.dependencies.iter().enumerate() {
            needed.iter().for_each(|&other| needs[other].push(node));
        }
        Dag { dependencies: needs }
    }

    /// Which nodes are among `starts` or are needed by them, however indirectly.
    pub fn closure(&self, starts: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        let mut seen = vec![false; self.len()];
        let mut stack: Vec<NodeId> = starts.into_iter().collect();
        while let Some(node) = stack.pop() {
            if !std::mem::replace(&mut seen[node], true) {
                stack.extend(&self.dependencies[node]);
            }
        }
        seen
    }

    /// The strongly connected components, each after those that it needs.
    fn components(&self) -> (Vec<NodeId>, Vec<Vec<NodeId>>) {
        const UNSEEN: usize = usize::MAX;
        const PLACED: usize = usize::MAX - 1;
        let (mut order, mut cycles) = (Vec::with_capacity(self.len()), Vec::new());
        let mut low = vec![UNSEEN; self.len()];
        let (mut open, mut path) = (Vec::new(), Vec::<(NodeId, usize, usize)>::new());
        for start in 0..self.len() {
            let mut entering = (low[start] == UNSEEN).then_some(start);
            loop {
                if let Some(node) = entering.take() {
                    low[node] = open.len();
                    path.push((node, open.len(), 0));
                    open.push(node);
                }
                let Some(&mut (node, position, ref mut next)) = path.last_mut() else { break };
                match self.dependencies[node].get(*next) {
                    Some(&other) if low[other] == UNSEEN => entering = Some(other),
                    Some(&other) => {
                        low[node] = low[node].min(low[other]);
                        *next += 1;
                    }
                    None => {
                        path.pop();
                        if low[node] == position {
                            if open.len() > position + 1 || self.dependencies[node].contains(&node) {
                                cycles.push(open[position..].to_vec());
                            }
                            open[position..].iter().for_each(|&member| low[member] = PLACED);
                            order.extend(open.drain(position..));
                        }
                    }
                }
            }
        }
        (order, cycles)
    }

    /// Every node after those that it needs, or else the groups of nodes that need one another.
    pub fn order(&self) -> Result<Vec<NodeId>, Vec<Vec<NodeId>>> {
        let (order, cycles) = self.components();
        if cycles.is_empty() { Ok(order) } else { Err(cycles) }
    }

    /// The edges that no longer path implies, or all of them if there is a cycle.
    pub fn essential_edges(&self) -> Vec<(NodeId, NodeId)> {
        let (order, mut needs) = (self.order().unwrap_or_default(), self.dependencies.clone());
        let (mut rank, mut implied_for) = (vec![0; self.len()], vec![usize::MAX; self.len()]);
        for (position, &node) in order.iter().enumerate() {
            rank[node] = position;
            let mut targets = std::mem::take(&mut needs[node]);
            targets.sort_by_key(|&target| Reverse(rank[target]));
            let lowest = targets.last().map_or(0, |&target| rank[target]);
            targets.retain(|&target| {
                let is_essential = implied_for[target] != node;
                let mut stack = vec![target];
                while let Some(next) = stack.pop() {
                    if rank[next] >= lowest && std::mem::replace(&mut implied_for[next], node) != node {
                        stack.extend(&needs[next]);
                    }
                }
                is_essential
            });
            needs[node] = targets;
        }
        needs.iter().enumerate().flat_map(|(node, targets)| targets.iter().map(move |&to| (node, to))).collect()
    }

    /// Starts each node once all that it needs have succeeded, with at most `slots` of the nodes that `is_limited`
    /// picks under way at once.
    pub(crate) async fn run<'a>(
        &self,
        slots: usize,
        is_limited: impl Fn(NodeId) -> bool,
        mut start: impl FnMut(NodeId) -> Work<'a>,
    ) {
        let waiters = self.reversed().dependencies;
        let mut missing: Vec<usize> = self.dependencies.iter().map(Vec::len).collect();
        let mut ready: VecDeque<NodeId> = (0..self.len()).filter(|&node| missing[node] == 0).collect();
        let (mut queued, mut free) = (VecDeque::new(), slots.max(1));
        let mut running = FuturesUnordered::new();
        loop {
            let next = match ready.pop_front() {
                Some(node) if is_limited(node) => {
                    queued.push_back(node);
                    continue;
                }
                None if free > 0 => queued.pop_front().inspect(|_| free -= 1),
                other => other,
            };
            let (node, succeeded) = match next.map(|node| (node, start(node))) {
                Some((node, Work::Done(succeeded))) => (node, succeeded),
                Some((node, Work::Pending(work))) => {
                    running.push(async move { (node, work.await) });
                    continue;
                }
                None => match running.next().await {
                    Some(finished) => finished,
                    None => return,
                },
            };
            free += usize::from(is_limited(node));
            for &waiter in waiters[node].iter().filter(|_| succeeded) {
                missing[waiter] -= 1;
                if missing[waiter] == 0 {
                    ready.push_back(waiter);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};

    use futures_util::FutureExt;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn graphs() -> impl Strategy<Value = Dag> {
        (1..12usize)
            .prop_flat_map(|n| prop::collection::vec(prop::collection::vec(0..n, 0..3), n))
            .prop_map(|needs| Dag { dependencies: needs })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn cycles_are_exactly_the_nodes_that_need_themselves(dag in graphs()) {
            let mut found = dag.order().err().unwrap_or_default().concat();
            found.sort();
            let expected: Vec<_> = (0..dag.len()).filter(|&n| dag.closure(dag.dependencies[n].clone())[n]).collect();
            prop_assert_eq!(found, expected);
        }

        #[test]
        fn an_edge_is_essential_unless_a_longer_path_implies_it(mut dag in graphs()) {
            dag.dependencies.iter_mut().enumerate().for_each(|(node, needs)| needs.retain(|&other| other < node));
            let mut expected = Vec::new();
            for (node, needs) in dag.dependencies.iter().enumerate() {
                let implied = dag.closure(needs.iter().flat_map(|&other| dag.dependencies[other].clone()));
                expected.extend((0..node).filter(|to| needs.contains(to) && !implied[*to]).map(|to| (node, to)));
            }
            let mut found = dag.essential_edges();
            found.sort();
            prop_assert_eq!(found, expected);
        }

        #[test]
        fn a_run_keeps_order_and_limit_and_skips_after_a_failure(mut dag in graphs(), failing in 0..12usize) {
            dag.dependencies.iter_mut().enumerate().for_each(|(node, needs)| needs.retain(|&other| other < node));
            let (finished, active) = (&RefCell::new(Vec::new()), &Cell::new(0));
            let run = dag.run(2, |_| true, |node| {
                assert!(dag.dependencies[node].iter().all(|other| finished.borrow().contains(other)));
                active.set(active.get() + 1);
                assert!(active.get() <= 2);
                Work::Pending(Box::pin(async move {
                    active.set(active.get() - 1);
                    finished.borrow_mut().push(node);
                    node != failing
                }))
            });
            let mut run = Box::pin(run);
            while (&mut run).now_or_never().is_none() {}
            for node in 0..dag.len() {
                let blocked = dag.closure(dag.dependencies[node].clone()).get(failing) == Some(&true);
                prop_assert_eq!(finished.borrow().contains(&node), !blocked);
            }
        }
    }
}
