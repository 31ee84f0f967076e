import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.stream.IntStream;
import java.util.zip.CRC32;
import java.util.zip.DeflaterOutputStream;

/** Uses the native heap from several threads: direct buffers, zlib, the JIT and a child. */
public class Churn {
    static long checksum(int seed) {
        ByteBuffer buffer = ByteBuffer.allocateDirect(4000 * (seed + 1));
        for (int i = 0; buffer.hasRemaining(); i++) buffer.putInt(i * seed);
        byte[] bytes = new byte[buffer.flip().remaining()];
        buffer.get(bytes);
        ByteArrayOutputStream packed = new ByteArrayOutputStream();
        try (DeflaterOutputStream stream = new DeflaterOutputStream(packed)) {
            stream.write(bytes);
        } catch (java.io.IOException error) {
            throw new IllegalStateException(error);
        }
        CRC32 sum = new CRC32();
        sum.update(packed.toByteArray());
        return sum.getValue();
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println(IntStream.range(0, 60).parallel().mapToLong(Churn::checksum).sum());
        System.gc();
        new ProcessBuilder("echo", "done").inheritIO().start().waitFor();
    }
}
