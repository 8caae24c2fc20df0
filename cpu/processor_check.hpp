#pragma once

namespace hf::cpu {

/// Ends the program with a message if the processor lacks the instructions of this build. It runs by itself
/// before any other code of the library, if the linker has a reason to take it.
void require_processor();

}  // namespace hf::cpu
