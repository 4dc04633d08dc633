// out = tanh(in), which needs a device library
// ldsx: block=128
#lds = #gpu.address_space<workgroup>
gpu.module @m {
  gpu.func @tanh_of(%in: memref<128xf32>, %out: memref<128xf32>) kernel {
    %t = gpu.thread_id x
    %x = memref.load %in[%t] : memref<128xf32>
    %y = math.tanh %x : f32
    memref.store %y, %out[%t] : memref<128xf32>
    gpu.return
  }
}
