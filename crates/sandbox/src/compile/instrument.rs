//! Adds to a script what QuickJS has no hook for, and defines what a stored program relies on.
//!
//! Every point where an async function resumes is wrapped in a function of `js/steps.js`, so that
//! it resumes in the step that it left. Every loop is marked, so that a timeout has its line, and
//! every call, so that an error from it points at the call.
//!
//! # Stored programs
//!
//! A program is compiled once, at deploy, and every later release must be able to run it. It holds
//! JavaScript text, and no bytecode or library code. A program of format 1 relies on all of this:
//!
//! 1. The global `__rehookAwait(value)` wraps the operand of each `await`, and returns what to
//!    await in its place. The marker before a loop reads this global without calling it, so it must
//!    exist even for a script with no `await` and no step.
//! 2. The global `__rehookIterate(iterable)` wraps the operand of each `for await` and asynchronous
//!    `yield*`, and returns what to iterate over in its place.
//! 3. `__rehookLast` marks calls. Each module declares it, so the runtime need not provide it.
//! 4. A JSON file is stored under its own name as `export default JSON.parse("…")`, with an empty
//!    source map. The loader must treat it as JavaScript, whatever the import's attributes say, and
//!    `JSON.parse` must keep large integers.
//! 5. Imports are stored as written, and [`super::paths::resolve`] resolves them on every load. Its
//!    candidates and their order must keep choosing the same stored module.
//! 6. The program does not list the globals that it needs. The runtime finds them among the words
//!    of its JavaScript, where the word `step` also loads `js/steps.js` before the script.
//! 7. Only TypeScript's syntax is transformed, with no imported helper. QuickJS must keep accepting
//!    the rest, as the author wrote it.
//! 8. The runtime calls the entry module's default export with `(event, ctx)`. These and the
//!    globals are the documented script API, which may only grow.
//! 9. A source map is version 3 JSON without the sources' text. It leads from `javascript` to
//!    `source`, whose lines end in `\n`. A stack frame names a module by its key in the program.
//!
//! The compiler's output may change, if the runtime goes on serving all of the above. A helper that
//! is to behave differently therefore needs a new name. Any change also gives every script a new
//! version at its next deploy. `tests/it/stored_programs.rs` has a snapshot of the current output,
//! and runs a frozen program of each format.

use oxc::allocator::{Allocator, ArenaVec, TakeIn};
use oxc::ast::ast::{
    Argument, AssignmentOperator, AssignmentTarget, AwaitExpression, CallExpression, Expression,
    ForOfStatement, Function, NewExpression, NumberBase, Program, Statement, VariableDeclaration,
    VariableDeclarationKind, YieldExpression,
};
use oxc::ast::builder::AstBuilder;
use oxc::ast_visit::{VisitMut, walk_mut};
use oxc::semantic::ScopeFlags;
use oxc::span::{GetSpan, SPAN, Span};

const AWAIT: &str = "__rehookAwait";
const ITERATE: &str = "__rehookIterate";
const LAST: &str = "__rehookLast";

/// Returns the declarations to append to a rewritten module. At the end, they move no line.
pub fn declarations() -> String {
    format!("var {LAST};\n")
}

/// Fails with the span of an `await using`, whose hidden `await` cannot be wrapped.
pub fn rewrite<'a>(allocator: &'a Allocator, program: &mut Program<'a>) -> Result<(), Span> {
    let mut rewriter = Rewriter {
        builder: AstBuilder::new(allocator),
        in_async_function: false,
        unsupported: None,
    };
    rewriter.visit_program(program);
    rewriter.unsupported.map_or(Ok(()), Err)
}

struct Rewriter<'a> {
    builder: AstBuilder<'a>,
    in_async_function: bool,
    unsupported: Option<Span>,
}

impl<'a> Rewriter<'a> {
    /// Rewrites `expression` to `function(expression)`.
    fn wrap(&self, function: &'static str, expression: &mut Expression<'a>) {
        let builder = &self.builder;
        let span = expression.span();
        let callee = Expression::new_identifier(SPAN, function, builder);
        let arguments = [Argument::from(expression.take_in(builder))];
        *expression =
            Expression::new_call_expression(span, callee, None, arguments, false, builder);
    }

    /// QuickJS places a call at the last name that was read before it, which is in its arguments.
    /// So `f(a, b)` becomes `f(a, (last = (0, b), 0, last))`, with that last read placed at `f`.
    fn mark_call(&self, callee: &Expression<'a>, arguments: &mut [Argument<'a>]) {
        let argument = match arguments.last_mut() {
            None => return,
            Some(Argument::SpreadElement(spread)) => &mut spread.argument,
            Some(argument) => argument.to_expression_mut(),
        };
        let place = match callee {
            Expression::StaticMemberExpression(member) => member.property.span,
            callee => callee.span(),
        };
        let builder = &self.builder;
        // The first zero keeps an anonymous function from taking the variable's name. The second
        // keeps the optimizer from merging the store with the read, which loses the read's column.
        let zero =
            || Expression::new_numeric_literal(SPAN, 0.0, None, NumberBase::Decimal, builder);
        let value = [zero(), argument.take_in(builder)];
        let value = Expression::new_sequence_expression(SPAN, value, builder);
        let target = AssignmentTarget::new_assignment_target_identifier(SPAN, LAST, builder);
        let operator = AssignmentOperator::Assign;
        let store = Expression::new_assignment_expression(SPAN, operator, target, value, builder);
        let read = Expression::new_identifier(place, LAST, builder);
        *argument = Expression::new_sequence_expression(SPAN, [store, zero(), read], builder);
    }
}

impl<'a> VisitMut<'a> for Rewriter<'a> {
    /// An interrupt comes right after a loop jumps back, and is reported at the code just before
    /// the jump's target. That must belong to the loop's line, not to the statement above it.
    fn visit_statements(&mut self, it: &mut ArenaVec<'a, Statement<'a>>) {
        walk_mut::walk_statements(self, it);
        for at in (0..it.len()).rev() {
            if it[at].is_iteration_statement() || matches!(it[at], Statement::LabeledStatement(_)) {
                let span = it[at].span();
                let read = Expression::new_identifier(span, AWAIT, &self.builder);
                let marker = Statement::new_expression_statement(span, read, &self.builder);
                it.insert(at, marker);
            }
        }
    }

    fn visit_call_expression(&mut self, it: &mut CallExpression<'a>) {
        walk_mut::walk_call_expression(self, it);
        self.mark_call(&it.callee, &mut it.arguments);
    }

    fn visit_new_expression(&mut self, it: &mut NewExpression<'a>) {
        walk_mut::walk_new_expression(self, it);
        self.mark_call(&it.callee, &mut it.arguments);
    }

    fn visit_await_expression(&mut self, it: &mut AwaitExpression<'a>) {
        walk_mut::walk_await_expression(self, it);
        self.wrap(AWAIT, &mut it.argument);
    }

    fn visit_for_of_statement(&mut self, it: &mut ForOfStatement<'a>) {
        walk_mut::walk_for_of_statement(self, it);
        if it.r#await {
            self.wrap(ITERATE, &mut it.right);
        }
    }

    fn visit_yield_expression(&mut self, it: &mut YieldExpression<'a>) {
        walk_mut::walk_yield_expression(self, it);
        if it.delegate
            && self.in_async_function
            && let Some(iterable) = &mut it.argument
        {
            self.wrap(ITERATE, iterable);
        }
    }

    fn visit_function(&mut self, it: &mut Function<'a>, flags: ScopeFlags) {
        let outer = std::mem::replace(&mut self.in_async_function, it.r#async);
        walk_mut::walk_function(self, it, flags);
        self.in_async_function = outer;
    }

    fn visit_variable_declaration(&mut self, it: &mut VariableDeclaration<'a>) {
        if it.kind == VariableDeclarationKind::AwaitUsing {
            self.unsupported.get_or_insert(it.span);
        }
        walk_mut::walk_variable_declaration(self, it);
    }
}
