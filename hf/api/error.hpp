#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace hf {

/// The text as a terminal can show it. Control characters but the tab and the newline, marks that reverse the
/// direction of writing, and bytes that are not UTF-8 become escapes such as \x1b. Every message and notice
/// of the library has been through this.
std::string printable(std::string_view text);

/// The base of every exception that the library throws.
class Error : public std::runtime_error {
 public:
  explicit Error(std::string_view message) : std::runtime_error(printable(message)) {}
};

/// An argument, option or file is wrong. The message names which, and why.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A device is missing, out of memory, or reported a fault.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// The cross-check found an operation whose result differs from the reference.
class CheckError : public Error {
 public:
  using Error::Error;
};

}  // namespace hf
