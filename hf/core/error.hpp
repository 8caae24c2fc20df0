#pragma once

#include <stdexcept>

namespace hf {

/// The base of every exception that the library throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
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
