//! Times what `mitr policy check` and `mitr policy diff` do, from the YAML text, on large policies.
//!
//! `cargo run --profile dist -p mitr-solver --example analysis_speed [RULES…]`

use std::error::Error;
use std::time::Instant;

use mitr_policy::{Bundle, Policy};
use mitr_solver::{Change, diff, require_guarantees, warnings};

fn main() -> Result<(), Box<dyn Error>> {
    let sizes = std::env::args().skip(1).map(|size| size.parse()).collect::<Result<Vec<usize>, _>>()?;
    println!("{:>7}{:>7}{:>10}{:>18}{:>18}", "rules", "tools", "check s", "diff s, 1 rule", "diff s, all");
    for rules in if sizes.is_empty() { vec![1_000, 10_000] } else { sizes } {
        for tools in [1, rules / 10, rules] {
            let old = source(rules, tools, 0);
            let started = Instant::now();
            let policy = compile(&old)?;
            require_guarantees(&policy)?;
            std::hint::black_box(warnings(&policy));
            print!("{rules:>7}{tools:>7}{:>10.2}", started.elapsed().as_secs_f64());
            for new in [source(rules, tools, 1), source(rules, tools, rules)] {
                let started = Instant::now();
                let found = diff(&compile(&old)?, &compile(&new)?);
                if found.change != Change::Looser {
                    return Err(found.to_string().into());
                }
                print!("{:>18.2}", started.elapsed().as_secs_f64());
            }
            println!();
        }
    }
    Ok(())
}

fn compile(source: &str) -> Result<Policy, Box<dyn Error>> {
    Ok(Policy::compile(&Bundle::new("large.yaml", source))?)
}

/// R5 tools with five kinds of rule, and a guarantee on every tenth. The first `raised` rules have other constants.
fn source(rules: usize, tools: usize, raised: usize) -> String {
    let mut text = "policy: large\nagent:\n  role: {enum: [clerk, boss]}\ntables:\n  limit: {clerk: 100000, boss: 500000}\ntools:\n".to_owned();
    for tool in 0..tools {
        text += &format!(
            "  t{tool}:\n    tier: R5\n    args: {{amount: {{type: number, multipleOf: 0.01, minimum: 0}}, \
            count: {{type: integer}}, payee: {{type: string}}}}\n    rules:\n"
        );
        for rule in 0..rules / tools {
            let n = 2 * rule + usize::from(tool * (rules / tools) + rule < raised);
            let require = match rule % 5 {
                0 => format!("args.amount <= tables.limit[agent.role] + {n} || signed('director') >= 1"),
                1 => format!("args.count != {n}"),
                2 => format!("args.payee != 'P-{n}' || args.amount < {n}"),
                3 => format!("args.amount + {n} * args.count >= 1"),
                _ => format!("!args.payee.startsWith('X-{n}')"),
            };
            text += &format!("      r{rule}: \"{require}\"\n");
        }
    }
    text += "guarantees:\n";
    for tool in (0..tools).step_by(10) {
        text += &format!("  g{tool}: {{tool: t{tool}, never: args.amount > 600000 && signed() == 0}}\n");
    }
    text
}
