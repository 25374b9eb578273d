#include "gpu/backend.hpp"

namespace trigfarm {
namespace {

[[noreturn]] void refuse() { throw NoDevice{"this trigfarm was built without CUDA"}; }

}  // namespace

std::unique_ptr<Backend> make_gpu_backend(const std::vector<int>& /*devices*/, std::size_t /*streams*/) { refuse(); }

double time_bus_copies(std::size_t /*bytes_in*/, std::size_t /*bytes_out*/) { refuse(); }

}  // namespace trigfarm
