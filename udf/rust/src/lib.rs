//! Makes Rust functions into a WebAssembly module for Sluice's `CREATE FUNCTION`.
//!
//! ```ignore
//! fn shout(text: String) -> String {
//!     text.to_uppercase()
//! }
//!
//! sluice_udf::export!(|module| module.function("shout", shout));
//! ```
//!
//! Build a `cdylib` with `cargo build --release --target wasm32-unknown-unknown`.
//!
//! [`Value`] lists the types. Only an `Option` can be NULL: a function is not called for a row in which any
//! other argument is NULL, and gives NULL. An `Err` or a panic fails its row alone. A function that returns
//! a `Vec` can also be declared as a table function.

mod value;

use std::cell::RefCell;
use std::fmt::Display;

pub use value::{Date, Decimal, Time, Timestamp, Value};
use value::{Missing, Row};

/// What a function may return: a [`Value`], or a `Result` of one.
pub trait Outcome {
    /// The value's type.
    type Value: Value;
    #[doc(hidden)]
    fn into_result(self) -> Result<Self::Value, String>;
}

impl<T: Value> Outcome for T {
    type Value = T;
    fn into_result(self) -> Result<T, String> {
        Ok(self)
    }
}

impl<T: Value, E: Display> Outcome for Result<T, E> {
    type Value = T;
    fn into_result(self) -> Result<T, String> {
        self.map_err(|error| error.to_string())
    }
}

/// A function of up to eight [`Value`]s that returns an [`Outcome`].
pub trait Function<Arguments>: 'static {
    /// What it returns.
    type Outcome: Outcome;
    #[doc(hidden)]
    fn apply(&self, arguments: Arguments) -> Self::Outcome;
}

macro_rules! function {
    ($($T:ident)*) => {
        impl<Body: Fn($($T),*) -> Out + 'static, Out: Outcome, $($T),*> Function<($($T,)*)> for Body {
            type Outcome = Out;
            #[allow(non_snake_case)]
            fn apply(&self, ($($T,)*): ($($T,)*)) -> Out {
                self($($T),*)
            }
        }
    };
}

function!();
function!(A);
function!(A B);
function!(A B C);
function!(A B C D);
function!(A B C D E);
function!(A B C D E F);
function!(A B C D E F G);
function!(A B C D E F G H);

/// Reads a request of so many rows, and appends the response.
type Batch = Box<dyn Fn(&[u8], usize, &mut Vec<u8>)>;

/// The functions that [`export!`] offers.
#[derive(Default)]
pub struct Module {
    description: String,
    functions: Vec<Batch>,
}

impl Module {
    /// Adds a scalar or table function.
    pub fn function<A: Row, F: Function<A>>(mut self, name: &str, body: F) -> Self {
        let mut fields = vec![name.to_string(), <F::Outcome as Outcome>::Value::sql_type()];
        fields.extend(A::sql_types());
        self.description += &(fields.join("\t") + "\n");
        self.functions.push(Box::new(move |request, rows, response| run(&body, request, rows, response)));
        self
    }

    /// Adds an aggregate function. A group's state is any [`Value`] but an `Option`, and Sluice stores it between calls.
    ///
    /// `add` takes the state and a row's arguments, and gives the next state. `merge` takes an earlier and a later state.
    pub fn aggregate<State: Value + 'static, A: Row>(
        self,
        name: &str,
        start: impl Function<(), Outcome = State>,
        add: impl Function<A>,
        merge: impl Function<(State, State)>,
        result: impl Function<(State,)>,
    ) -> Self {
        self.function(&format!("{name}.start"), start)
            .function(&format!("{name}.add"), add)
            .function(&format!("{name}.merge"), merge)
            .function(&format!("{name}.result"), result)
    }

    /// Lets an aggregate function group a table. `remove` undoes its `add`, and has the same form.
    pub fn undo<A: Row>(self, name: &str, remove: impl Function<A>) -> Self {
        self.function(&format!("{name}.remove"), remove)
    }
}

fn run<A: Row, F: Function<A>>(body: &F, mut request: &[u8], rows: usize, response: &mut Vec<u8>) {
    let mut failures = 0u32;
    response.extend(failures.to_le_bytes());
    let mut results = Vec::with_capacity(rows);
    for (row, arguments) in A::read_columns(&mut request, rows).into_iter().enumerate() {
        let result = match arguments {
            Ok(arguments) => body.apply(arguments).into_result().map(Some),
            Err(Missing::Null) => Ok(None),
            Err(Missing::NullInside) => Err("an argument holds a NULL where the function's type has no Option".to_string()),
        };
        results.push(result.unwrap_or_else(|message| {
            failures += 1;
            response.extend((row as u32).to_le_bytes());
            response.extend((message.len() as u32).to_le_bytes());
            response.extend(message.bytes());
            None
        }));
    }
    response[..4].copy_from_slice(&failures.to_le_bytes());
    Value::write(&results.iter().map(Option::as_ref).collect::<Vec<_>>(), response);
}

/// The module, and the bytes that the host reads and writes between calls.
#[derive(Default)]
struct Instance {
    module: Module,
    request: Vec<u8>,
    response: Vec<u8>,
}

thread_local!(static INSTANCE: RefCell<Instance> = RefCell::default());

fn place(bytes: &[u8]) -> u64 {
    (bytes.as_ptr() as u64) << 32 | bytes.len() as u64
}

/// Defines the module's functions. It takes a closure that adds them to a [`Module`]. Use it once.
#[macro_export]
macro_rules! export {
    ($define:expr) => {
        #[unsafe(no_mangle)]
        extern "C" fn _initialize() {
            $crate::initialize($define)
        }
    };
}

#[doc(hidden)]
pub fn initialize(define: fn(Module) -> Module) {
    std::panic::set_hook(Box::new(|panic| print_error(&panic.to_string())));
    INSTANCE.with_borrow_mut(|instance| instance.module = define(Module::default()));
}

/// Writes to standard error, which the standard library of wasm32-unknown-unknown cannot. Sluice reports it with the trap.
fn print_error(text: &str) {
    #[link(wasm_import_module = "wasi_snapshot_preview1")]
    extern "C" {
        fn fd_write(file: i32, buffers: *const [usize; 2], count: usize, written: *mut usize) -> i32;
    }
    // SAFETY: the one buffer and the count both outlive the call.
    unsafe { fd_write(2, &[text.as_ptr() as usize, text.len()], 1, &mut 0) };
}

#[no_mangle]
extern "C" fn sluice_v1_describe() -> u64 {
    INSTANCE.with_borrow(|instance| place(instance.module.description.as_bytes()))
}

#[no_mangle]
extern "C" fn sluice_v1_buffer(size: usize) -> *mut u8 {
    INSTANCE.with_borrow_mut(|instance| {
        instance.request = vec![0; size];
        instance.request.as_mut_ptr()
    })
}

#[no_mangle]
extern "C" fn sluice_v1_call(function: usize, rows: usize) -> u64 {
    INSTANCE.with_borrow_mut(|Instance { module, request, response }| {
        response.clear();
        module.functions[function](request, rows, response);
        place(response)
    })
}
