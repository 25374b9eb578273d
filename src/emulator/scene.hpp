#pragma once

#include <random>

#include "common/file.hpp"
#include "conditions/calibration.hpp"
#include "emulator/framing.hpp"

namespace trigfarm::emulator {

/// What synthetic events are like.
struct Model {
  u64 seed = 1;
  double occupancy = 1;         ///< 1 is pile-up 70 in the strips and 200 in the calorimeters.
  std::size_t feds = SIZE_MAX;  ///< Only this many of each detector's FEDs send.
  bool lite_dtu = false;
  bool pedestals = false;  ///< No particles, and every HGCal channel sent.
};

class Random {
 public:
  explicit Random(u64 seed) : engine_{seed} {}

  double uniform(double low = 0, double high = 1) { return std::uniform_real_distribution{low, high}(engine_); }
  /// From 0 to count - 1.
  u32 below(std::size_t count) { return static_cast<u32>(engine_() % count); }
  bool chance(double probability) { return uniform() < probability; }
  double gauss(double mean = 0, double width = 1) { return mean + (width * normal_(engine_)); }
  double exponential(double mean) { return std::exponential_distribution{1 / mean}(engine_); }

 private:
  std::mt19937_64 engine_;
  std::normal_distribution<double> normal_;
};

/// What was put into a calorimeter cell, in GeV and ns.
struct Deposit {
  u32 det_id = 0;
  double energy = 0;
  double time = 0;
};

/// One event in the making.
struct Scene {
  Model model;
  Section section;
  Trigger trigger;
  Random random;
  ByteVector payload;
  std::vector<Deposit> deposits;
};

/// `scale`, up to 1, is the share of the detector's FEDs.
using ConditionsGenerator = void(const fs::path& folder, double scale, Random& random);
/// Adds the fragments that a detector with these constants would send.
using FragmentGenerator = void(const Calibration& calibration, Scene& scene);

ConditionsGenerator generate_strip_conditions, generate_ecal_conditions, generate_hgcal_conditions;
FragmentGenerator add_strip_fragments, add_ecal_fragments, add_hgcal_fragments;

}  // namespace trigfarm::emulator
