#include "hf/core/failure.hpp"

#include <new>

#include "hf/core/error.hpp"

namespace hf {

Failure Failure::present() {
  try {
    throw;
  } catch (const InputError& error) {
    return {Kind::input, error.what()};
  } catch (const DeviceError& error) {
    return {Kind::device, error.what()};
  } catch (const CheckError& error) {
    return {Kind::check, error.what()};
  } catch (const std::bad_alloc&) {
    return {Kind::device, "out of memory"};
  } catch (const std::exception& error) {
    return {Kind::other, error.what()};
  } catch (...) {
    return {Kind::other, "an exception of unknown type"};
  }
}

void Failure::raise() const {
  switch (kind) {
    case Kind::input: throw InputError(message);
    case Kind::device: throw DeviceError(message);
    case Kind::check: throw CheckError(message);
    default: throw Error(message);
  }
}

}  // namespace hf
