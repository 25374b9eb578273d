#include <cstdlib>

#include "common/file.hpp"
#include "fuzz/targets.hpp"

// libFuzzer's entry points. TRIGFARM_FUZZ_TARGET names the target, and the first argument is its corpus folder.
namespace {

const trigfarm::test::FuzzTarget& target() {
  const char* const name = std::getenv("TRIGFARM_FUZZ_TARGET");
  static const auto chosen = trigfarm::test::make_fuzz_target(name != nullptr ? name : "framing");
  return chosen;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter)
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const trigfarm::fs::path corpus = *argc > 1 ? (*argv)[1] : "";
  for (std::size_t index = 0; index < target().seeds.size() && trigfarm::fs::is_directory(corpus); ++index) {
    trigfarm::write_file(corpus / ("seed-" + std::to_string(index)), target().seeds[index]);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  target().run({data, size});
  return 0;
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
