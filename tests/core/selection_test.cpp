#include <algorithm>

#include "hf/core/base/random.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

std::vector<Index> members_of(const Selection& selection) {
  std::vector<Index> members = Interval{0, selection.count()}.numbers();
  selection.look_up(members);
  return members;
}

}  // namespace

TEST_CASE("a selection agrees with a plain list of its members" * doctest::test_suite("host")) {
  Random random(1, Random::Use::probes);
  for (const Index limit : {1, 63, 64, 65, 512, 5000}) {
    for (const Index one_in : {1, 2, 700}) {
      std::vector<std::uint64_t> marks = Selection::blank_marks(limit);
      std::vector<Index> members, others;
      for (Index number = 0; number < limit; ++number)
        (random.below(one_in) == 0 ? members : others).push_back(number);
      for (const Index member : members) Selection::mark(marks, member);
      const Selection selection(marks, limit);
      CHECK(members_of(selection) == members);
      CHECK(members_of(selection.others()) == others);

      const Index middle = random.below(limit),
                  below = std::ranges::lower_bound(members, middle) - members.begin();
      CHECK(selection.positions_in({middle, limit - middle}).first == below);
      CHECK(selection.positions_in({middle, limit - middle}).end() == std::ssize(members));

      std::vector<Index> jumps, expected;
      for (Index k = 0; k < 50 && !members.empty(); ++k)
        expected.push_back(members[jumps.emplace_back(random.below(selection.count()))]);
      selection.look_up(jumps);
      CHECK(jumps == expected);

      const Selection half = random.select(selection.count() / 2, selection.count());
      expected = members_of(half);
      for (Index& position : expected) position = members[position];
      CHECK(members_of(selection.at(half)) == expected);
    }
  }
}

}  // namespace hf::test
