//! Parsing the process's arguments.

use std::ffi::OsString;

use clap::Parser;
use clap::builder::{BoolishValueParser, TypedValueParser};
use clap::error::ErrorKind;

/// As [`Parser::try_parse`], but any switch may be written `--switch=true` or `--switch=false`,
/// which is how scripts for upstream pass one from a variable.
pub fn parse_arguments<T: Parser>() -> Result<T, clap::Error> {
    let mut args: Vec<OsString> = std::env::args_os().collect();
    loop {
        match T::try_parse_from(&args) {
            Err(error) if error.kind() == ErrorKind::TooManyValues => {
                respell_switch::<T>(&mut args).ok_or(error)?;
            }
            parsed => return parsed,
        }
    }
}

/// The parser says which argument is at fault, as the same text may also be another flag's value.
fn respell_switch<T: Parser>(args: &mut Vec<OsString>) -> Option<()> {
    let is_at_fault = |last: &usize| {
        T::try_parse_from(&args[..=*last])
            .is_err_and(|error| error.kind() == ErrorKind::TooManyValues)
    };
    let index = (1..args.len()).find(is_at_fault)?;
    let faulty = args.remove(index);
    let (switch, value) = faulty.to_str()?.split_once('=')?;
    let is_on = BoolishValueParser::new().parse_ref(&T::command(), None, value.as_ref());
    if is_on.ok()? {
        args.insert(index, switch.into());
    }
    Some(())
}
