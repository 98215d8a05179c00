//! Unions, intersections, differences and products.

use terrane_eval::{CallContext, Function, FunctionError, FunctionResult, Param, TypeSpec};
use terrane_value::{Type, Value, unify};

use super::{collection, convert_to, element_type, is_countable, is_ordered, outer_marks};
use crate::args::{bad_argument, failure, wrong_type};
use crate::size_limit::check_total_size;

/// The most elements that the combinations of one `setproduct` may have between them.
const MAX_PRODUCT_ELEMENTS: usize = 10_000_000;

const fn set(name: &'static str) -> Param {
    Param::new(name, TypeSpec::Set(&TypeSpec::Dynamic)).allow_dynamic()
}

pub static FUNCTIONS: &[Function] = &[
    Function::new("setintersection", &[set("first_set")], TypeSpec::Dynamic, |call, args| select(call, args, true))
        .variadic(set("other_sets"))
        .return_type(common_type)
        .never_null()
        .described_as(TypeSpec::Set(&TypeSpec::Dynamic)),
    Function::new("setproduct", &[], TypeSpec::Dynamic, setproduct).variadic(collection("sets")).never_null(),
    Function::new("setsubtract", &[set("a"), set("b")], TypeSpec::Dynamic, |call, args| select(call, args, false))
        .return_type(common_type)
        .never_null()
        .described_as(TypeSpec::Set(&TypeSpec::Dynamic)),
    Function::new("setunion", &[set("first_set")], TypeSpec::Dynamic, setunion)
        .variadic(set("other_sets"))
        .return_type(common_type)
        .never_null()
        .described_as(TypeSpec::Set(&TypeSpec::Dynamic)),
];

fn common_type(_: &CallContext, args: &[Value]) -> FunctionResult<Type> {
    let says_nothing = |set: &&Value| set.is_known() && set.is_empty() && element_type(set).is_dynamic();
    let types: Vec<Type> = args.iter().filter(|set| !says_nothing(set)).map(element_type).collect();
    let element = if types.is_empty() { Some(Type::Dynamic) } else { unify(&types) };
    element.map(Type::set).ok_or_else(|| failure("the elements of all the sets must convert to one type"))
}

fn converted(call: &CallContext, args: &[Value]) -> FunctionResult<Vec<Value>> {
    args.iter().map(|set| convert_to(set, &call.return_type)).collect()
}

fn setunion(call: &CallContext, args: &[Value]) -> FunctionResult {
    let sets = converted(call, args)?;
    Ok(sets[0].with_children(sets.iter().flat_map(Value::children).cloned().collect()))
}

/// The elements of the first set that are in all of the others if `shared`, and otherwise in none.
fn select(call: &CallContext, args: &[Value], shared: bool) -> FunctionResult {
    if !args.iter().all(Value::is_wholly_known) {
        return Ok(Value::unknown(call.return_type.clone()));
    }
    let sets = converted(call, args)?;
    let source = sets.iter().min_by_key(|set| set.len()).filter(|_| shared).unwrap_or(&sets[0]);
    let is_kept = |element: &&Value| {
        if shared { sets.iter().all(|set| set.set_contains(element)) } else { !sets[1].set_contains(element) }
    };
    Ok(source.with_children(source.children().iter().filter(is_kept).cloned().collect()))
}

/// The one type that the elements of a factor of a product get.
fn factor_type(position: usize, factor: &Value) -> FunctionResult<Type> {
    match factor.ty_ref() {
        Type::List(_) | Type::Set(_) => Ok(element_type(factor)),
        Type::Tuple(types) if types.is_empty() => Ok(Type::Dynamic),
        Type::Tuple(types) => {
            unify(types).ok_or_else(|| bad_argument(position, "its elements must convert to one type"))
        }
        _ => Err(wrong_type(Some(position), "a list, set or tuple", factor)),
    }
}

fn setproduct(_: &CallContext, args: &[Value]) -> FunctionResult {
    if args.len() < 2 {
        return Err(failure("it needs at least two arguments"));
    }
    let types = args.iter().enumerate().map(|(at, factor)| factor_type(at, factor)).collect::<Result<Vec<_>, _>>()?;
    let (ty, ordered) = (Type::tuple(types.iter().cloned()), args.iter().all(is_ordered));
    let product = match (args.iter().all(is_countable), ordered) {
        (false, true) => Value::unknown(Type::list(ty)),
        (false, false) => Value::unknown(Type::set(ty)),
        (true, true) => Value::list(ty, combinations(args, &types)?),
        (true, false) => Value::set(ty, combinations(args, &types)?),
    };
    Ok(product.with_marks(outer_marks(args)))
}

fn measure_elements(collection: &Value) -> usize {
    collection.children().iter().map(|element| element.size() as usize).sum()
}

/// The last factor varies fastest.
fn combinations(factors: &[Value], types: &[Type]) -> FunctionResult<Vec<Value>> {
    let count = factors.iter().map(Value::len).fold(1, usize::saturating_mul);
    if count.saturating_mul(factors.len()) > MAX_PRODUCT_ELEMENTS {
        let most = MAX_PRODUCT_ELEMENTS / factors.len();
        return Err(FunctionError::limit(format!("the result would have more than {most} combinations")));
    }
    let measure_factor = |factor: &Value| (count / factor.len().max(1)).saturating_mul(measure_elements(factor));
    check_total_size(factors.iter().map(measure_factor))?;
    let converted = |(factor, ty): (&Value, _)| factor.children().iter().map(|it| convert_to(it, ty)).collect();
    let factors: Vec<Vec<Value>> = factors.iter().zip(types).map(converted).collect::<FunctionResult<_>>()?;
    let combination = |number: usize| {
        let mut stride = count;
        let pick = |factor: &Vec<Value>| {
            stride /= factor.len();
            factor[number / stride % factor.len()].clone()
        };
        Value::tuple(factors.iter().map(pick).collect())
    };
    Ok((0..count).map(combination).collect())
}
