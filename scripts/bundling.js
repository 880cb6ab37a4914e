/** How esbuild turns this project's modules into a program for Node. */
export const BUNDLING = {
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  loader: { '.sh': 'text' },
  // Bundled CommonJS packages call require() for Node's own modules.
  banner: {
    js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);",
  },
  logLevel: 'warning',
};

/** The programs that go to hosts, each as one file. */
export const HOST_PROGRAMS = {
  ...BUNDLING,
  entryPoints: {
    serve: 'src/serve/unit/main.ts',
    daemon: 'src/daemon/main.ts',
    'daemon-backup': 'src/daemon/backup/job.ts',
    'daemon-core-host': 'src/daemon/upkeep/core-host/start.ts',
  },
  outExtension: { '.js': '.mjs' },
  legalComments: 'eof',
  plugins: [
    {
      // Node keeps a program's whole text in memory, so the libraries of these two would cost every other job megabytes.
      name: 'large-parts-apart',
      setup: (build) =>
        build.onResolve({ filter: /^\.\/(backup\/job|core-host\/start)\.ts$/ }, ({ path }) => ({
          path: `./daemon-${path.split('/')[1]}.mjs`,
          external: true,
        })),
    },
  ],
};
