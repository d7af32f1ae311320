import sharp from 'sharp';

const raw = { width: 512, height: 512, channels: 3 };
const pixels = Buffer.alloc(raw.width * raw.height * raw.channels).map((_, index) => index % 251);
await Promise.all(['png', 'jpeg', 'webp'].flatMap((format) => [64, 200].map((width) =>
  sharp(pixels, { raw }).resize(width).blur(2).toFile(`${width}.${format}`))));
