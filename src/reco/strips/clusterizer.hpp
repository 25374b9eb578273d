#pragma once

#include "common/cached_array.hpp"
#include "reco/strips/columns.hpp"
#include "reco/strips/constants.hpp"

namespace trigfarm::strips {

/// The FED's 8-bit code for a charge.
TRIGFARM_HD constexpr u32 saturate(u32 counts) { return (counts > 254 ? 254 : counts) + (counts > 1022 ? 1 : 0); }

/// The three-threshold algorithm on one module, fed strip by strip.
///
/// It writes a candidate's amplitudes as they come, and takes them back if the candidate fails, so it needs no buffer.
/// Results are exact only if no float operation is fused or reordered; the build sees to that.
template <typename Rows>
class Clusterizer {
 public:
  TRIGFARM_HD Clusterizer(const Constants& constants, u32 module, Rows& rows)
      : parameters_{constants.parameters},
        module_{&constants.modules[module]},
        strips_{&constants.strips[std::size_t{module} * strips_per_module]},
        inverse_gains_{&constants.inverse_gains[std::size_t{module} * apvs_per_module]},
        cuts_{constants.cuts.data()},
        rows_{&rows} {}

  /// Strips must ascend.
  TRIGFARM_HD void add(int strip, int adc) {
    const u32 constant = strips_[strip];
    if (constant >= bad_strip) return;
    const NoiseCuts cuts = cuts_[constant];
    if (adc < cuts.channel) return;

    if (strip != last_ + 1) {
      if (bridges_to(strip)) {
        append_zeros(strip - last_ - 1);
      } else {
        close_candidate();
        open_candidate(strip);
      }
    }
    last_ = strip;
    has_seed_ |= adc >= cuts.seed;
    adc_sum_ += adc;
    variance_ = variance_ + cuts.variance;

    const float scaled = static_cast<float>(adc) * inverse_gains_[static_cast<u32>(strip) / strips_per_apv];
    const u32 corrected =
        saturate(static_cast<int>(scaled + 0.5F));  // NOLINT(bugprone-incorrect-roundings): CMSSW's rule.
    const u32 if_coded = adc >= 254 ? ~0U : 0;      // A mask, or the compiler would branch at random.
    const u32 amplitude = (adc & if_coded) | (corrected & ~if_coded);
    if (cuts_on_charge()) charge_ += amplitude;
    rows_->append(Amplitude{static_cast<u8>(amplitude)});
  }

  /// Modules follow each other in memory as they do in the work, and the strips' constants exceed a CPU's caches.
  [[gnu::always_inline]] TRIGFARM_HD void prefetch_next_module(u32 pair) const {
    for (u32 strip = 0; strip < strips_per_channel; strip += cache_line / sizeof(u16))
      prefetch(strips_.data(), sizeof(u16) * (strips_per_module + (pair * strips_per_channel) + strip));
  }

  TRIGFARM_HD void finish() {
    close_candidate();
    if (has_cluster_) rows_->append(ModuleId{module_->det_id});
  }

 private:
  /// So far below strip 0 that no gap is bridged from it.
  static constexpr int no_strip = -1024;

  [[nodiscard]] TRIGFARM_HD bool cuts_on_charge() const { return parameters_.min_charge_per_cm > 0; }

  /// Counts the consecutive bad strips next to `strip`, up to `most`.
  [[nodiscard]] TRIGFARM_HD int bad_beside(int strip, int step, int most) const {
    int count = 0;
    for (strip += step; count < most && static_cast<u32>(strip) < strips_per_module; strip += step, ++count) {
      if (strips_.data()[strip] < bad_strip) break;
    }
    return count;
  }

  [[nodiscard]] TRIGFARM_HD bool bridges_to(int strip) const {
    const int gap = strip - last_ - 1;
    return gap <= parameters_.max_sequential_holes ||
           (gap <= parameters_.max_sequential_bad && bad_beside(last_, 1, gap) == gap);
  }

  TRIGFARM_HD void append_zeros(int count) {
    for (; count > 0; --count) rows_->append(Amplitude{0});
  }

  TRIGFARM_HD void open_candidate(int strip) {
    first_amplitude_ = rows_->position().rows[amplitude_rows];
    first_ = strip;
    has_seed_ = false;
    adc_sum_ = 0;
    charge_ = 0;
    variance_ = 0;
    padding_ = bad_beside(strip, -1, parameters_.max_adjacent_bad);
    append_zeros(padding_);
  }

  [[nodiscard]] TRIGFARM_HD bool is_accepted() const {
    const auto sum = static_cast<float>(adc_sum_);
    return has_seed_ && last_ - first_ < parameters_.max_cluster_size &&
           variance_ * parameters_.cluster_threshold_squared <= sum * sum &&
           (!cuts_on_charge() ||
            static_cast<float>(charge_) * module_->inverse_thickness > parameters_.min_charge_per_cm);
  }

  TRIGFARM_HD void close_candidate() {
    if (!is_accepted()) {
      rows_->rewind(amplitude_rows, first_amplitude_);
      return;
    }
    append_zeros(bad_beside(last_, 1, parameters_.max_adjacent_bad));
    u32 size = rows_->position().rows[amplitude_rows] - first_amplitude_;
    u32 first_strip = first_ - padding_;
    for (; size > ClusterWord::widest; size -= ClusterWord::widest) {
      rows_->append(PackedCluster{ClusterWord::pack(!has_cluster_, first_strip, ClusterWord::widest)});
      has_cluster_ = true;
      first_strip = ClusterWord::continued;
    }
    rows_->append(PackedCluster{ClusterWord::pack(!has_cluster_, first_strip, size)});
    has_cluster_ = true;
  }

  Parameters parameters_;
  const Module* module_;
  CachedArray<u16> strips_;
  CachedArray<float> inverse_gains_;
  const NoiseCuts* cuts_;
  Rows* rows_;
  bool has_cluster_ = false;

  // The open candidate. Before the first strip, it is an empty one that fails.
  u32 first_amplitude_ = rows_->position().rows[amplitude_rows];
  int first_ = no_strip;
  int last_ = no_strip;
  int padding_ = 0;
  bool has_seed_ = false;
  int adc_sum_ = 0;
  u32 charge_ = 0;
  float variance_ = 0;
};

}  // namespace trigfarm::strips
