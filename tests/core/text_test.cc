// Users' text in quotes.
#include "core/base/text.h"

#include <string>

#include "gtest/gtest.h"

namespace tensorops {
namespace {

TEST(QuoteJsonTest, CountsEscapesTowardItsLimit) {
  EXPECT_EQ(QuoteJson(std::string(10, '\n'), 12), R"("\u000a\u000a...")");
}

TEST(QuoteJsonTest, CutsBetweenCharacters) { EXPECT_EQ(QuoteJson("aéb", 3), R"("aé...")"); }

}  // namespace
}  // namespace tensorops
