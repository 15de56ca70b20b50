"""Halide's enumerations. Those that the IR has too are matched to its members by name."""

from __future__ import annotations

from enum import auto

from .offered import HalideEnum


class TypeCode(HalideEnum):
    Int = auto()
    UInt = auto()
    Float = auto()
    Handle = auto()


class TailStrategy(HalideEnum):
    Auto = auto()
    RoundUp = auto()
    GuardWithIf = auto()
    Predicate = auto()
    ShiftInwards = auto()
    PredicateLoads = auto()
    PredicateStores = auto()
    RoundUpAndBlend = auto()
    ShiftInwardsAndBlend = auto()


class Partition(HalideEnum):
    Auto = auto()
    Never = auto()
    Always = auto()


class MemoryType(HalideEnum):
    Auto = auto()
    Heap = auto()
    Stack = auto()
    Register = auto()
    GPUShared = auto()


class DeviceAPI(HalideEnum):
    locals()["None"] = auto()
    Host = auto()
    Default_GPU = auto()
    OpenCL = auto()
    CUDA = auto()
    Vulkan = auto()
    Metal = auto()
    Hexagon = auto()


class ArgumentKind(HalideEnum):
    InputScalar = auto()
    InputBuffer = auto()
    OutputBuffer = auto()


class StmtOutputFormat(HalideEnum):
    Text = auto()
    HTML = auto()


# The values of the rest are the words of a target string.


class TargetOS(HalideEnum):
    OSUnknown = "os_unknown"
    Linux = "linux"
    Windows = "windows"
    OSX = "osx"
    Android = "android"
    IOS = "ios"
    QuRT = "qurt"
    NoOS = "noos"
    wasmrt = "wasmrt"


class TargetArch(HalideEnum):
    ArchUnknown = "arch_unknown"
    X86 = "x86"
    ARM = "arm"
    Hexagon = "hexagon"
    POWERPC = "powerpc"
    RISCV = "riscv"
    WebAssembly = "wasm"


class TargetProcessorTune(HalideEnum):
    TuneAMDFam10 = "tune_amdfam10"
    TuneBdVer1 = "tune_bdver1"
    TuneBdVer2 = "tune_bdver2"
    TuneBdVer3 = "tune_bdver3"
    TuneBdVer4 = "tune_bdver4"
    TuneBtVer1 = "tune_btver1"
    TuneBtVer2 = "tune_btver2"
    TuneGeneric = "tune_generic"
    TuneK8 = "tune_k8"
    TuneK8_SSE3 = "tune_k8_sse3"
    TuneZnVer1 = "tune_znver1"
    TuneZnVer2 = "tune_znver2"
    TuneZnVer3 = "tune_znver3"
    TuneZnVer4 = "tune_znver4"
    TuneZnVer5 = "tune_znver5"


class TargetFeature(HalideEnum):
    ARMDotProd = "arm_dot_prod"
    ARMFp16 = "arm_fp16"
    ARMv7s = "armv7s"
    ARMv81a = "armv81a"
    ARMv82a = "armv82a"
    ARMv83a = "armv83a"
    ARMv84a = "armv84a"
    ARMv85a = "armv85a"
    ARMv86a = "armv86a"
    ARMv87a = "armv87a"
    ARMv88a = "armv88a"
    ARMv89a = "armv89a"
    ARMv8a = "armv8a"
    ASAN = "asan"
    AVX = "avx"
    AVX10_1 = "avx10_1"
    AVX2 = "avx2"
    AVX512 = "avx512"
    AVX512_Cannonlake = "avx512_cannonlake"
    AVX512_KNL = "avx512_knl"
    AVX512_SapphireRapids = "avx512_sapphirerapids"
    AVX512_Skylake = "avx512_skylake"
    AVX512_Zen4 = "avx512_zen4"
    AVX512_Zen5 = "avx512_zen5"
    AVXVNNI = "avxvnni"
    CPlusPlusMangling = "c_plus_plus_name_mangling"
    CheckUnsafePromises = "check_unsafe_promises"
    CLAtomics64 = "cl_atomics64"
    CLDoubles = "cl_doubles"
    CLHalf = "cl_half"
    CUDA = "cuda"
    CUDACapability30 = "cuda_capability_30"
    CUDACapability32 = "cuda_capability_32"
    CUDACapability35 = "cuda_capability_35"
    CUDACapability50 = "cuda_capability_50"
    CUDACapability61 = "cuda_capability_61"
    CUDACapability70 = "cuda_capability_70"
    CUDACapability75 = "cuda_capability_75"
    CUDACapability80 = "cuda_capability_80"
    CUDACapability86 = "cuda_capability_86"
    D3D12Compute = "d3d12compute"
    Debug = "debug"
    EGL = "egl"
    EmbedBitcode = "embed_bitcode"
    EnableBacktraces = "enable_backtraces"
    EnableLLVMLoopOpt = "enable_llvm_loop_opt"
    F16C = "f16c"
    FMA = "fma"
    FMA4 = "fma4"
    FuzzFloatStores = "fuzz_float_stores"
    HexagonDma = "hexagon_dma"
    HVX = "hvx"
    HVX_128 = "hvx"
    HVX_v62 = "hvx_v62"
    HVX_v65 = "hvx_v65"
    HVX_v66 = "hvx_v66"
    HVX_v68 = "hvx_v68"
    JIT = "jit"
    LargeBuffers = "large_buffers"
    LLVMLargeCodeModel = "llvm_large_code_model"
    Metal = "metal"
    MSAN = "msan"
    NoAsserts = "no_asserts"
    NoBoundsQuery = "no_bounds_query"
    NoNEON = "no_neon"
    NoRuntime = "no_runtime"
    OpenCL = "opencl"
    POWER_ARCH_2_07 = "power_arch_2_07"
    Profile = "profile"
    ProfileByTimer = "profile_by_timer"
    RVV = "rvv"
    SanitizerCoverage = "sanitizer_coverage"
    Semihosting = "semihosting"
    Simulator = "simulator"
    SoftFloatABI = "soft_float_abi"
    SPIRV = "spirv"
    SSE41 = "sse41"
    StrictFloat = "strict_float"
    SVE = "sve"
    SVE2 = "sve2"
    TraceLoads = "trace_loads"
    TracePipeline = "trace_pipeline"
    TraceRealizations = "trace_realizations"
    TraceStores = "trace_stores"
    TSAN = "tsan"
    UserContext = "user_context"
    VulkanFloat16 = "vk_float16"
    VulkanFloat64 = "vk_float64"
    VulkanInt16 = "vk_int16"
    VulkanInt64 = "vk_int64"
    VulkanInt8 = "vk_int8"
    VulkanV10 = "vk_v10"
    VulkanV12 = "vk_v12"
    VulkanV13 = "vk_v13"
    VSX = "vsx"
    Vulkan = "vulkan"
    WasmBulkMemory = "wasm_bulk_memory"
    WasmMvpOnly = "wasm_mvponly"
    WasmSimd128 = "wasm_simd128"
    WasmThreads = "wasm_threads"
    WebGPU = "webgpu"
    X86APX = "x86apx"
    FeatureEnd = ""
