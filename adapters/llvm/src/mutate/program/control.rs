//! The shape of a function: branches, switches, loops, a second return and a landing pad.

use super::{I1, I32, I64, Value, Writer};

/// The end of one way to a block where ways meet.
struct Arrival {
    block: String,
    variables: Vec<Value>,
}

impl Writer<'_> {
    pub(super) fn body(&mut self) {
        let parts = self.random.between(4, 6);
        let crowded_part = self.random.below(parts);
        for part in 0..parts {
            match self.random.below(20) {
                0 | 1 => self.branch(),
                2 | 3 => self.repeat(),
                4 => self.switch(),
                5 if !self.has_setjmp => self.return_twice(),
                6 => self.invoke(),
                7..=9 => self.object(),
                _ => self.statements(2),
            }
            if part == crowded_part {
                self.clobber();
            }
        }
    }

    fn statements(&mut self, most: usize) {
        for _ in 0..self.random.between(1, most) {
            self.statement();
        }
    }

    fn new_block(&mut self) -> String {
        self.names += 1;
        format!("b{}", self.names)
    }

    fn open(&mut self, block: &str) {
        self.body += &format!("{block}:\n");
        self.block = block.into();
    }

    /// Writes a block that starts with `variables`, and goes on to `join`.
    fn arm(
        &mut self,
        block: &str,
        variables: &[Value],
        join: &str,
        content: impl FnOnce(&mut Self),
    ) -> Arrival {
        self.open(block);
        self.variables = variables.into();
        content(self);
        self.line(format!("br label %{join}"));
        Arrival { block: self.block.clone(), variables: self.variables.clone() }
    }

    fn join(&mut self, block: &str, arrivals: &[Arrival]) {
        self.open(block);
        for index in 0..self.variables.len() {
            let first = &arrivals[0].variables[index];
            if arrivals.iter().all(|arrival| arrival.variables[index].text == first.text) {
                continue;
            }
            let mut ways = Vec::new();
            for arrival in arrivals {
                ways.push(format!("[ {}, %{} ]", arrival.variables[index].text, arrival.block));
            }
            self.variables[index] =
                self.define(first.of, format!("phi {} {}", first.of, ways.join(", ")));
        }
    }

    fn branch(&mut self) {
        let [then, otherwise, join] = [(); 3].map(|()| self.new_block());
        let condition = self.condition();
        self.line(format!("br {condition}, label %{then}, label %{otherwise}"));
        let before = self.variables.clone();
        let arrivals = [
            self.arm(&then, &before, &join, |writer| writer.statements(3)),
            self.arm(&otherwise, &before, &join, Self::arithmetic),
        ];
        self.join(&join, &arrivals);
    }

    fn switch(&mut self) {
        let arms = [(); 4].map(|()| self.new_block());
        let join = self.new_block();
        let selector = self.small_number(7);
        let mut cases = String::new();
        for case in 0..7 {
            cases += &format!(" i32 {case}, label %{}", arms[case % arms.len()]);
        }
        self.line(format!("switch {selector}, label %{} [{cases} ]", arms[0]));
        let before = self.variables.clone();
        let arrivals = arms.map(|arm| self.arm(&arm, &before, &join, Self::statement));
        self.join(&join, &arrivals);
    }

    /// A loop that runs up to four times, and changes a few of the variables.
    fn repeat(&mut self) {
        let [head, exit] = [(); 2].map(|()| self.new_block());
        let count = self.small_number(3);
        self.line(format!("br label %{head}"));
        let entry = Arrival { block: self.block.clone(), variables: self.variables.clone() };
        self.open(&head);

        // The phis are written last, once the values from the loop's end have names.
        let place_of_phis = self.body.len();
        let mut changed = vec![self.random.below(2), self.random.below(self.variables.len())];
        changed.dedup();
        for &index in &changed {
            self.variables[index].text = self.new_name();
        }
        let at_head = self.variables.clone();
        let all = std::mem::replace(&mut self.changeable, changed);
        self.arithmetic();
        self.statements(2);
        let changed = std::mem::replace(&mut self.changeable, all);

        let left = self.new_name();
        let fewer = self.define(I32, format!("sub i32 {left}, 1"));
        let is_last = self.define(I1, format!("icmp eq i32 {left}, 0"));
        self.line(format!("br {is_last}, label %{exit}, label %{head}"));

        let phi = |name: &str, first: &Value, later: &Value| {
            let Value { of, text } = first;
            let from_end = format!("[ {}, %{} ]", later.text, self.block);
            format!("  {name} = phi {of} [ {text}, %{} ], {from_end}\n", entry.block)
        };
        let mut phis = phi(&left, &count, &fewer);
        for index in changed {
            phis += &phi(&at_head[index].text, &entry.variables[index], &self.variables[index]);
        }
        self.body.insert_str(place_of_phis, &phis);
        self.open(&exit);
    }

    /// Calls `rp_setjmp`, works on new values, and jumps back. Those are not made of the variables,
    /// as C does not promise the old value of what has changed in between.
    fn return_twice(&mut self) {
        self.has_setjmp = true;
        let [first, second] = [(); 2].map(|()| self.new_block());
        let returned = self.define(I32, "call i32 @rp_setjmp() returns_twice".into());
        let is_first = self.define(I1, format!("icmp eq {returned}, 0"));
        self.line(format!("br {is_first}, label %{first}, label %{second}"));

        self.open(&first);
        let values = [I32, I64, I64].map(|of| self.load(of));
        self.clobber();
        for value in &values {
            self.publish(value);
        }
        self.line("call void @rp_longjmp()".into());
        self.line("unreachable".into());
        self.open(&second);
    }

    fn invoke(&mut self) {
        self.has_landing_pad = true;
        let [normal, pad, join] = [(); 3].map(|()| self.new_block());
        let choice = self.variable_as(I32);
        let callee = format!("@rp_throw(ptr blockaddress(@{}, %{pad}), {choice})", self.name);
        let result =
            self.define(I32, format!("invoke i32 {callee} to label %{normal} unwind label %{pad}"));
        let before = self.variables.clone();
        let arrivals = [
            self.arm(&normal, &before, &join, |writer| writer.absorb(result)),
            self.arm(&pad, &before, &join, |writer| {
                let caught = writer.new_name();
                writer.line(format!("{caught} = landingpad {{ ptr, i32 }} cleanup"));
                let selector =
                    writer.define(I32, format!("extractvalue {{ ptr, i32 }} {caught}, 1"));
                writer.absorb(selector);
                writer.statement();
            }),
        ];
        self.join(&join, &arrivals);
    }
}
