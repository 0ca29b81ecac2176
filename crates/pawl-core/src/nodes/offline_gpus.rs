//! The names by which an operator takes a GPU out of service.

use pawl_model::attribute::{Edit, NodeKey};
use pawl_model::fault::Fault;
use pawl_model::node::Node;

/// The same edit of `offline_gpus`, with ids in place of numbers and bus addresses, which can change at a boot.
pub(super) fn by_id(node: &Node, edit: &Edit) -> Result<Edit, Fault> {
    let names = edit.value.split(',').map(str::trim).filter(|name| !name.is_empty());
    let ids = names.map(|name| {
        let expected = "the number, UUID or bus address of one of the node's GPUs, as pbsnodes shows them";
        id_of(node, name).ok_or_else(|| Fault::bad_value(NodeKey::OFFLINE_GPUS.name, name, expected))
    });
    Ok(Edit { value: ids.collect::<Result<Vec<_>, _>>()?.join(","), ..edit.clone() })
}

fn id_of(node: &Node, name: &str) -> Option<String> {
    let is_listed = node.settings.get(NodeKey::OFFLINE_GPUS).iter().any(|listed| **listed == *name);
    // The output of `print node` can be given to a server that has not yet heard from the node.
    let Some(facts) = node.facts.as_ref().filter(|_| !is_listed) else { return Some(name.into()) };
    if let Ok(number) = name.parse() {
        return match node.gpu(number) {
            Some(gpu) if !gpu.id.is_empty() => Some(gpu.id.to_string()),
            // A GPU that is only declared has no other name.
            _ => {
                let whole = Node { vnodes: Vec::new(), ..node.clone() };
                whole.gpu_numbers().contains(&number).then(|| number.to_string())
            }
        };
    }
    for gpu in &facts.gpus {
        if gpu.id.eq_ignore_ascii_case(name) {
            return Some(gpu.id.to_string());
        }
        if gpu.card.eq_ignore_ascii_case(name) || gpu.address.as_ref().is_some_and(|own| is_same_address(own, name)) {
            return Some(gpu.card.to_string());
        }
    }
    None
}

/// `nvidia-smi` writes more zeros and capitals, and `lspci` leaves out a domain of zero.
fn is_same_address(one: &str, other: &str) -> bool {
    let numbers = |address: &str| {
        let numbers = address.split([':', '.']).map(|part| u32::from_str_radix(part, 16).ok());
        let mut numbers: Vec<u32> = numbers.collect::<Option<_>>()?;
        if numbers.len() == 3 {
            numbers.insert(0, 0);
        }
        Some(numbers)
    };
    numbers(one).is_some_and(|one| Some(one) == numbers(other))
}
