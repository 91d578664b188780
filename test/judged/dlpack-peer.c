// A consumer and a producer that know tracegraph only through dlpack.h.
#include <dlpack/dlpack.h>
#include <stdlib.h>

static int deleted = 0;

int deleted_count(void) { return deleted; }

// The transpose of a float32 matrix, read through its strides.
static DLTensor transposed(const DLTensor *x) {
  if (x->ndim != 2 || x->dtype.code != kDLFloat || x->dtype.bits != 32 || x->device.device_type != kDLCPU) abort();
  DLTensor y = {.device = x->device, .ndim = 2, .dtype = x->dtype, .shape = malloc(2 * sizeof(int64_t))};
  y.shape[0] = x->shape[1];
  y.shape[1] = x->shape[0];
  float *to = y.data = malloc(y.shape[0] * y.shape[1] * sizeof(float));
  const float *from = (const float *)((const char *)x->data + x->byte_offset);
  for (int64_t i = 0; i < y.shape[0]; i++) {
    for (int64_t j = 0; j < y.shape[1]; j++) *to++ = from[j * x->strides[0] + i * x->strides[1]];
  }
  return y;
}

#define PEER(Managed, suffix, ...)                                                            \
  static void delete_##suffix(Managed *self) {                                                \
    free(self->dl_tensor.data);                                                               \
    free(self->dl_tensor.shape);                                                              \
    free(self);                                                                               \
    deleted++;                                                                                \
  }                                                                                           \
  void *data_##suffix(const Managed *x) { return x->dl_tensor.data; }                         \
  Managed *transpose_##suffix(Managed *x) {                                                   \
    Managed *y = malloc(sizeof *y);                                                           \
    *y = (Managed){.dl_tensor = transposed(&x->dl_tensor), .deleter = delete_##suffix, __VA_ARGS__}; \
    x->deleter(x);                                                                            \
    return y;                                                                                 \
  }

PEER(DLManagedTensor, plain)
PEER(DLManagedTensorVersioned, versioned, .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION})

int is_read_only(const DLManagedTensorVersioned *x) {
  return x->version.major == DLPACK_MAJOR_VERSION && x->flags == DLPACK_FLAG_BITMASK_READ_ONLY;
}
