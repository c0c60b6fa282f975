// Shares a rank's boxes among its threads or its GPU. Both give the same bits, so a batch goes to
// the GPU only if it is large enough to repay the launches.
#pragma once

#include "mpi/context.hpp"
#include "prove/verify/attack.hpp"
#include "prove/verify/branching.hpp"
#include "prove/verify/planes.hpp"

namespace tessera::prove::verify {

// The members that take boxes work for well under a second on those at the end, and say how many
// that were. They may throw Interrupted.
class Workers {
 public:
  // It uses the device that the context has at each call. Throws InputError if memory is short.
  Workers(const Context& context, const Query& query);

  [[nodiscard]] const std::shared_ptr<const DeviceGraph>& graph() const { return cpu_.graph; }
  // About the multiplications for each box.
  [[nodiscard]] double bound_cost() const { return bound_cost_; }
  [[nodiscard]] double attack_cost() const { return attack_cost_; }

  std::size_t bound(Boxes boxes, std::vector<Outcome>& outcomes);
  std::size_t attack(Boxes boxes, Attacker::Start start, std::vector<Candidate>& found);

 private:
  struct Engine {
    Engine(const kernels::Device& device, const Query& query);

    std::shared_ptr<const DeviceGraph> graph;
    Crown crown;
    std::vector<Planes> planes;  // These two have one for each thread, or one for a GPU.
    std::vector<Attacker> attackers;
  };

  // How many of so many boxes the GPU is to take, which may be none. It needs so many `launches`
  // for each node.
  std::size_t gpu_share(std::size_t boxes, double cost, std::size_t launches);
  // Calls `work(thread, part, halt)` for parts of the last boxes, and returns how many those are.
  template <class Work>
  std::size_t on_threads(Boxes boxes, double cost, bool substitutes, const Work& work);

  const Context& context_;
  const Query& query_;
  Engine cpu_;
  std::optional<Engine> gpu_;
  std::vector<Brancher> branchers_;
  int threads_ = 1;
  std::size_t words_per_box_ = 0;
  double bound_cost_ = 0, attack_cost_;
};

}  // namespace tessera::prove::verify
