#pragma once

#include <cstdint>
#include <string>

namespace hf {

/// An exception in a form that can be sent to another process.
struct Failure {
  /// It keeps the exception's type, and so the command's exit status.
  enum class Kind : std::int64_t { other, input, device, check };

  Kind kind = Kind::other;
  std::string message;

  /// Of the exception that is being handled.
  static Failure present();
  [[noreturn]] void raise() const;
};

}  // namespace hf
