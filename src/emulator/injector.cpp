#include "emulator/injector.hpp"

#include <map>

#include "common/error.hpp"
#include "common/parse.hpp"
#include "common/text.hpp"
#include "readout/fragments.hpp"

namespace trigfarm::emulator {

FaultRates parse_fault_rates(const std::vector<std::string>& items) {
  FaultRates rates;
  const std::map<std::string, double*> fields{{"corrupt", &rates.corrupt}, {"missing", &rates.missing},
                                              {"late", &rates.late},       {"duplicate", &rates.duplicate},
                                              {"burst", &rates.burst},     {"silence", &rates.silence}};
  for (const std::string& item : items) {
    const std::size_t equals = std::min(item.find('='), item.size());
    const auto field = fields.find(item.substr(0, equals));
    const double chance = equals < item.size() ? parse_whole<double>(item.substr(equals + 1)).value_or(-1) : -1;
    const bool is_chance = chance >= 0 && chance <= 1;
    if (field == fields.end() || !is_chance) {
      fail(
          "cannot inject {}: write KIND=CHANCE, with a chance from 0 to 1 and one of corrupt, missing, late, "
          "duplicate, burst and silence",
          quote(item));
    }
    *field->second = chance;
  }
  return rates;
}

void Injector::add(Record record, bool is_constant) {
  if (strikes(rates_.silence)) {
    source_->flush();
    std::this_thread::sleep_for(rates_.silence_time);
  }
  if (strikes(rates_.burst)) {
    for (const auto start = Clock::now(); Clock::now() - start < rates_.burst_pause;)
      source_->serve(std::chrono::milliseconds{10});
  }
  if (strikes(rates_.missing)) return;

  ByteVector spoiled;
  const auto spoil = [&](auto change) {
    std::vector<Fragment> fragments;
    walk_payload(record.payload, fragments);
    if (fragments.empty()) return;
    const Bytes fragment = fragments[random_.below(fragments.size())].bytes;
    ByteVector copy{record.payload.begin(), record.payload.end()};
    change(copy, fragment, fragment.data() - record.payload.data());
    spoiled = std::move(copy);
    record = make_record(record.key, record.lumi, spoiled);
  };
  if (strikes(rates_.duplicate))
    spoil([](ByteVector& payload, Bytes fragment, auto) { append_bytes(payload, fragment); });
  if (strikes(rates_.corrupt)) {
    spoil([&](ByteVector& payload, Bytes fragment, auto offset) {
      payload[offset + random_.below(fragment.size())] ^= 1U << random_.below(8);
    });
  }
  if (strikes(rates_.late)) {
    if (late_.empty()) records_until_late_ = 2 * wire::events_per_turn;
    late_.emplace_back(record, ByteVector{record.payload.begin(), record.payload.end()});
  } else {
    source_->add(record, is_constant && spoiled.empty());
  }
  if (!late_.empty() && --records_until_late_ == 0) release_late();
}

void Injector::release_late() {
  for (auto& [record, payload] : late_) {
    source_->flush();
    record.payload = payload;
    source_->add(record);
  }
  late_.clear();
}

}  // namespace trigfarm::emulator
