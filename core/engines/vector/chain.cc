#include "core/engines/vector/chain.h"

#include "core/engines/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/engines/vector/chain.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"
// This must come after highway.h.
#include "core/engines/vector/combiners-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorops::HWY_NAMESPACE {

// Runs the links on one vector for each kSlot, from element `i` on while those are whole. Returns
// where it has stopped.
template <typename D, int64_t... kSlot>
HWY_INLINE int64_t RunLinks(absl::Span<const Link> links, std::byte* const* addresses, int64_t i,
                            int64_t count) {
  using T = hn::TFromD<D>;
  using Min = MinMax<T, false>;
  using Max = MinMax<T, true>;
  const D d;
  constexpr int64_t kLanes = hn::MaxLanes(D());
  for (constexpr int64_t kStep = kLanes * sizeof...(kSlot); i + kStep <= count; i += kStep) {
    hn::Vec<D> v[] = {(static_cast<void>(kSlot), hn::Zero(d))...};
    for (const Link link : links) {
      T* const operand = reinterpret_cast<T*>(addresses[link.operand]) + (link.is_constant ? 0 : i);
      const auto load = [=](int64_t slot)
                            HWY_ATTR { return hn::LoadU(d, operand + slot * kLanes); };
      // clang-format off
      switch (link.op) {
        case LinkOp::kLoad: ((v[kSlot] = load(kSlot)), ...); break;
        case LinkOp::kStore: (hn::StoreU(v[kSlot], d, operand + kSlot * kLanes), ...); break;
        case LinkOp::kAdd: ((v[kSlot] = v[kSlot] + load(kSlot)), ...); break;
        case LinkOp::kSubtract: ((v[kSlot] = v[kSlot] - load(kSlot)), ...); break;
        case LinkOp::kSubtractFrom: ((v[kSlot] = load(kSlot) - v[kSlot]), ...); break;
        case LinkOp::kMultiply: ((v[kSlot] = v[kSlot] * load(kSlot)), ...); break;
        case LinkOp::kDivide: ((v[kSlot] = v[kSlot] / load(kSlot)), ...); break;
        case LinkOp::kDivideInto: ((v[kSlot] = load(kSlot) / v[kSlot]), ...); break;
        case LinkOp::kMin: ((v[kSlot] = Min::Apply(v[kSlot], load(kSlot))), ...); break;
        case LinkOp::kMax: ((v[kSlot] = Max::Apply(v[kSlot], load(kSlot))), ...); break;
        case LinkOp::kAtMost: ((v[kSlot] = Min::Pick(load(0), v[kSlot])), ...); break;
        case LinkOp::kAtLeast: ((v[kSlot] = Max::Pick(load(0), v[kSlot])), ...); break;
      }
      // clang-format on
    }
  }
  return i;
}

template <typename T>
void RunChain(absl::Span<const Link> links, std::byte* const* addresses, int64_t count) {
  using Full = hn::ScalableTag<T>;
  int64_t i = 0;
  // These targets have 32 vector registers, and more vectors share the cost of decoding a link.
  if constexpr ((HWY_TARGET & (HWY_AVX3 | HWY_NEON)) != 0) {
    i = RunLinks<Full, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15>(links, addresses, i,
                                                                             count);
  }
  i = RunLinks<Full, 0, 1, 2, 3, 4, 5, 6, 7>(links, addresses, i, count);
  i = RunLinks<Full, 0>(links, addresses, i, count);
  RunLinks<hn::CappedTag<T, 1>, 0>(links, addresses, i, count);
}

ChainLoop FindChainLoop(Dtype dtype) {
  if (dtype == Dtype::kF32) return RunChain<float>;
  return dtype == Dtype::kF64 ? RunChain<double> : nullptr;
}

}  // namespace tensorops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorops {

HWY_EXPORT(FindChainLoop);

ChainLoop FindChainLoop(Dtype dtype) { return HWY_DYNAMIC_DISPATCH(FindChainLoop)(dtype); }

}  // namespace tensorops
#endif
