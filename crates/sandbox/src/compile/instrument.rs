//! Adds to a script what QuickJS has no hook for.
//!
//! Every point where an async function resumes is wrapped in a function of `js/steps.js`, so that
//! it resumes in the step that it left. Every loop is marked, so that a timeout has its line.

use oxc::allocator::{Allocator, ArenaVec, TakeIn};
use oxc::ast::ast::{
    Argument, AwaitExpression, Expression, ForOfStatement, Function, Program, Statement,
    VariableDeclaration, VariableDeclarationKind, YieldExpression,
};
use oxc::ast::builder::AstBuilder;
use oxc::ast_visit::{VisitMut, walk_mut};
use oxc::semantic::ScopeFlags;
use oxc::span::{GetSpan, SPAN, Span};

const AWAIT: &str = "__rehookAwait";
const ITERATE: &str = "__rehookIterate";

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
    /// `expression` becomes `function(expression)`.
    fn wrap(&self, function: &'static str, expression: &mut Expression<'a>) {
        let builder = &self.builder;
        let span = expression.span();
        let callee = Expression::new_identifier(SPAN, function, builder);
        let arguments = [Argument::from(expression.take_in(builder))];
        *expression =
            Expression::new_call_expression(span, callee, None, arguments, false, builder);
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
                it.insert(
                    at,
                    Statement::new_expression_statement(span, read, &self.builder),
                );
            }
        }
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
