#include "tests/core/support/describe.h"

#include <sstream>
#include <type_traits>

namespace tensorops::testing {
namespace {

template <typename T>
void Print(std::ostream& out, const T& item) {
  if constexpr (std::is_enum_v<T>) {
    out << static_cast<int>(item);
  } else if constexpr (std::is_same_v<T, Constant>) {
    std::visit([&](const auto& number) { out << number; }, item);
  } else if constexpr (requires { out << item; }) {
    out << item;
  } else if constexpr (requires { item.has_value(); }) {
    if (item) Print(out, *item);
  } else if constexpr (requires { item.begin(); }) {
    out << "[";
    for (const auto& element : item) Print(out << (&element == item.data() ? "" : ","), element);
    out << "]";
  } else if constexpr (std::is_same_v<T, Computation>) {
    Print(out, item.instructions);
    Print(out << " -> ", item.results);
  } else if constexpr (std::is_same_v<T, Instruction>) {
    Print(out << item.name << "=op", item.op);
    Print(out, item.operands);
    Print(out << " dtype=", item.dtype);
    Print(out << " value=", item.value);
  } else {
    out << "{";
    item.ForEachField(
        [&](const char* name, const auto& field) { Print(out << " " << name << "=", field); });
    out << " }";
  }
}

}  // namespace

std::string Describe(const Case& test_case) {
  std::ostringstream out;
  out << "seed " << test_case.seed << "\n";
  for (const auto& [name, array] : test_case.values) {
    out << "  " << name << " = " << ToString(array) << "\n";
  }
  for (const Step& step : test_case.program.steps) {
    Print(out << "  ", step.results);
    out << " = " << SignatureOf(step).operation << " ";
    std::visit([&](const auto& operation) { Print(out, operation); }, step.operation);
    out << "\n";
  }
  Print(out << "  outputs ", test_case.program.outputs);
  return out.str();
}

}  // namespace tensorops::testing
