#include "hf/core/backend/block_pool.hpp"

#include <map>

#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

/// Memory of a fixed capacity, whose blocks are only names.
struct SmallMemory {
  std::size_t used() const {
    std::size_t total = 0;
    for (const auto& [name, bytes] : blocks) total += bytes;
    return total;
  }

  BlockPool make_pool() {
    return {[this](std::size_t bytes) -> void* {
              if (used() + bytes > capacity) throw DeviceError("out of memory");
              return blocks.emplace(&names.at(allocations++), bytes).first->first;
            },
            [this](void* block) { blocks.erase(block); }};
  }

  std::size_t capacity = 0, allocations = 0;
  std::array<char, 8> names{};
  std::map<void*, std::size_t> blocks{};
};

}  // namespace

TEST_CASE("a pool hands a released block to the next request of its size" * doctest::test_suite("host")) {
  SmallMemory memory{.capacity = 1000};
  {
    BlockPool pool = memory.make_pool();
    void *first = pool.take(100), *second = pool.take(100);
    CHECK(first != second);
    pool.give_back(first);
    pool.give_back(pool.take(200));
    CHECK(pool.take(100) == first);
    CHECK(memory.allocations == 3);
    for (void* block : {first, second}) pool.give_back(block);
  }
  CHECK(memory.used() == 0);
}

TEST_CASE("a pool's idle blocks never make a request fail, and large ones are not kept" *
          doctest::test_suite("host")) {
  SmallMemory memory{.capacity = 1000};
  BlockPool pool = memory.make_pool();
  pool.give_back(pool.take(600));
  pool.give_back(pool.take(700));
  CHECK(memory.used() == 700);
  CHECK_THROWS_AS(pool.take(1001), DeviceError);

  memory.capacity = std::size_t{1} << 30;
  pool.give_back(pool.take(memory.capacity));
  CHECK(memory.used() == 0);
}

}  // namespace hf::test
