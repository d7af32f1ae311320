module.exports = {
  output: 'export',
  generateBuildId: () => 'fixed',
  eslint: { ignoreDuringBuilds: true },
  experimental: { cpus: 1 },
  // Minifying React and writing a cache that nobody reads would only make the build longer.
  webpack: (config) => ({ ...config, cache: false, optimization: { ...config.optimization, minimize: false } }),
};
