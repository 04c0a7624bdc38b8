//! Works out an expression from a module's variables and locals. What only a provider knows stays unknown.

use std::cell::{Cell, RefCell};

use foldhash::HashMap;
use hcl_edit::Span as _;
use hcl_edit::expr::{
    BinaryOp, BinaryOperator, Expression, ForExpr, ObjectKey, Traversal, TraversalOperator,
    UnaryOperator,
};
use hcl_edit::structure::Body;
use hcl_edit::template::{Element, StringTemplate};

use super::functions::{self, MOST_ITEMS};
use super::value::{Origin, Value};
use crate::input::Span;

const DEEPEST: usize = 100;
const LONGEST_TEXT: usize = 1000;

/// One module, with the values that it was called with.
pub(super) struct Module<'a> {
    pub(super) variables: Value,
    /// Each with the position of its file.
    pub(super) locals: HashMap<&'a str, (usize, &'a Expression)>,
    /// The steps that are left to all modules together, since loops in loops could take any time.
    pub(super) budget: &'a Cell<usize>,
    pub(super) known_locals: RefCell<HashMap<&'a str, Value>>,
    pub(super) depth: Cell<usize>,
}

/// Where an expression stands.
#[derive(Clone, Copy)]
pub(super) struct Scope<'s> {
    pub(super) file: usize,
    /// `each`, `count` and the variables of the loops around it, from the outermost.
    pub(super) names: &'s [(&'s str, Value)],
}

impl Scope<'_> {
    /// Outside any loop or repeated block.
    pub(super) fn top(file: usize) -> Self {
        Self { file, names: &[] }
    }

    /// The `each` or `count` of the block around it.
    pub(super) fn instance(self) -> Value {
        match self.names.first() {
            Some((_, instance)) => instance.clone(),
            None => Value::Unknown,
        }
    }
}

impl Module<'_> {
    pub(super) fn value(&self, expression: &Expression, scope: Scope) -> Value {
        if self.budget.get() == 0 || self.depth.get() > DEEPEST {
            return Value::Unknown;
        }
        self.budget.set(self.budget.get() - 1);
        self.depth.set(self.depth.get() + 1);
        let value = self.known_value(expression, scope).unwrap_or_default();
        self.depth.set(self.depth.get() - 1);
        if value.text().is_some_and(|text| text.len() > LONGEST_TEXT) {
            Value::Unknown
        } else {
            value
        }
    }

    /// The name and the value of each attribute of a block or a file.
    pub(super) fn attributes(&self, body: &Body, scope: Scope) -> Vec<(String, Value)> {
        body.attributes()
            .map(|entry| (entry.key.as_str().into(), self.value(&entry.value, scope)))
            .collect()
    }

    fn known_value(&self, expression: &Expression, scope: Scope) -> Option<Value> {
        let span = expression.span().unwrap_or_default();
        let at = Origin {
            file: scope.file,
            span: Span::new(span.start, span.end),
        };
        let value = |inner| self.value(inner, scope);
        Some(match expression {
            Expression::Null(_) => Value::plain(""),
            Expression::Bool(switch) => Value::plain(switch.value()),
            Expression::Number(number) => Value::plain(number.value()),
            Expression::String(text) => Value::from_parts(text.value().clone(), vec![at]),
            Expression::StringTemplate(template) => self.template(template, at, scope)?,
            Expression::HeredocTemplate(_) => return None,
            Expression::Array(items) => Value::list(items.iter().map(value)),
            Expression::Object(entries) => Value::map(entries.iter().filter_map(|(key, entry)| {
                let key = match key {
                    ObjectKey::Ident(name) => name.as_str().to_owned(),
                    ObjectKey::Expression(key) => value(key).text()?.to_owned(),
                };
                Some((key, value(entry.expr())))
            })),
            Expression::Parenthesis(inner) => value(inner.inner()),
            Expression::Variable(name) if name.as_str() == "var" => self.variables.clone(),
            Expression::Variable(name) => scope
                .names
                .iter()
                .rfind(|(known, _)| *known == name.as_str())?
                .1
                .clone(),
            Expression::Conditional(choice) => match value(&choice.cond_expr).text()? {
                "true" => value(&choice.true_expr),
                _ => value(&choice.false_expr),
            },
            Expression::FuncCall(call) => {
                let mut arguments: Vec<Value> = call.args.iter().map(value).collect();
                if call.args.expand_final() {
                    let last = arguments.pop()?;
                    arguments.extend(last.values()?);
                }
                functions::call(call.name.name.as_str(), &arguments, at)?
            }
            Expression::Traversal(traversal) => self.traverse(traversal, scope)?,
            Expression::UnaryOp(operation) => match operation.operator.value() {
                UnaryOperator::Neg => Value::plain(value(&operation.expr).number()?.checked_neg()?),
                UnaryOperator::Not => Value::plain(value(&operation.expr).text()? != "true"),
            },
            Expression::BinaryOp(operation) => self.operate(operation, scope)?,
            Expression::ForExpr(each) => self.repeat(each, scope)?,
        })
    }

    fn template(&self, template: &StringTemplate, at: Origin, scope: Scope) -> Option<Value> {
        let (mut text, mut origins) = (String::new(), vec![at]);
        for element in template.iter() {
            match element {
                Element::Literal(literal) => text += literal.value(),
                Element::Interpolation(inner) => {
                    let part = self.value(&inner.expr, scope);
                    // What follows may be unknown, as a gateway is, and the address before it still counts.
                    text += part.text().unwrap_or("${}");
                    origins.extend(part.origins().iter().take(MOST_ITEMS));
                }
                Element::Directive(_) => return None,
            }
        }
        Some(Value::from_parts(text, origins))
    }

    fn traverse(&self, traversal: &Traversal, scope: Scope) -> Option<Value> {
        let is_local =
            matches!(&traversal.expr, Expression::Variable(name) if name.as_str() == "local");
        let mut value = (!is_local).then(|| self.value(&traversal.expr, scope));
        for operator in &traversal.operators {
            let key = match operator.value() {
                TraversalOperator::GetAttr(name) => name.as_str().to_owned(),
                TraversalOperator::Index(key) => self.value(key, scope).text()?.to_owned(),
                _ => return None,
            };
            value = Some(match value {
                Some(outer) => outer.get(&key),
                None => self.local(&key)?,
            });
        }
        value
    }

    fn local(&self, name: &str) -> Option<Value> {
        let (name, (file, expression)) = self.locals.get_key_value(name)?;
        if let Some(known) = self.known_locals.borrow().get(name) {
            return Some(known.clone());
        }
        let value = self.value(expression, Scope::top(*file));
        self.known_locals.borrow_mut().insert(name, value.clone());
        Some(value)
    }

    fn operate(&self, operation: &BinaryOp, scope: Scope) -> Option<Value> {
        let (left, right) = (
            self.value(&operation.lhs_expr, scope),
            self.value(&operation.rhs_expr, scope),
        );
        let (a, b) = (left.number(), right.number());
        let is_true = |value: &Value| Some(value.text()? == "true");
        Some(match operation.operator.value() {
            BinaryOperator::Plus => Value::plain(a?.checked_add(b?)?),
            BinaryOperator::Minus => Value::plain(a?.checked_sub(b?)?),
            BinaryOperator::Mul => Value::plain(a?.checked_mul(b?)?),
            BinaryOperator::Mod => Value::plain(a?.checked_rem(b?)?),
            BinaryOperator::Div => return None,
            BinaryOperator::Eq => Value::plain(left.text()? == right.text()?),
            BinaryOperator::NotEq => Value::plain(left.text()? != right.text()?),
            BinaryOperator::Less => Value::plain(a? < b?),
            BinaryOperator::LessEq => Value::plain(a? <= b?),
            BinaryOperator::Greater => Value::plain(a? > b?),
            BinaryOperator::GreaterEq => Value::plain(a? >= b?),
            BinaryOperator::And => Value::plain(is_true(&left)? && is_true(&right)?),
            BinaryOperator::Or => Value::plain(is_true(&left)? || is_true(&right)?),
        })
    }

    fn repeat(&self, each: &ForExpr, scope: Scope) -> Option<Value> {
        let intro = &each.intro;
        let (mut items, mut entries) = (Vec::new(), Vec::new());
        for (key, item) in self.value(&intro.collection_expr, scope).entries()? {
            let mut names = scope.names.to_vec();
            names.push((intro.value_var.as_str(), item));
            names.extend(
                intro
                    .key_var
                    .as_ref()
                    .map(|name| (name.as_str(), Value::plain(key))),
            );
            let inner = Scope {
                names: &names,
                ..scope
            };
            if each
                .cond
                .as_ref()
                .is_some_and(|condition| self.value(&condition.expr, inner).text() == Some("false"))
            {
                continue;
            }
            let value = self.value(&each.value_expr, inner);
            match &each.key_expr {
                Some(key) => entries.push((self.value(key, inner).text()?.to_owned(), value)),
                None => items.push(value),
            }
        }
        Some(if each.key_expr.is_some() {
            Value::map(entries)
        } else {
            Value::list(items)
        })
    }
}
