const PURE =
  '^src/(plan|desired|components|render|cluster|versions|util|errors|operations/verify/checks|openstack/(plan|template))/';

module.exports = {
  forbidden: [
    {
      name: 'pure-core',
      comment:
        'Decisions are made without I/O. These folders may take types from anywhere, and values only from each other.',
      severity: 'error',
      from: { path: PURE },
      to: {
        dependencyTypesNot: ['type-only'],
        pathNot: [
          PURE,
          '^package\\.json$',
          '^src/schema/(roles|default-folders)\\.ts$',
          '^node_modules/(yaml|smol-toml|zod|semver|ipaddr\\.js|shlex|@noble/hashes)/',
        ],
      },
    },
    {
      name: 'core-knows-no-edge',
      severity: 'error',
      from: { path: '^src/', pathNot: '^src/(cli|lab)/' },
      to: { path: '^src/(cli|lab)/' },
    },
    {
      name: 'core-knows-no-other-tool',
      severity: 'error',
      from: { path: '^src/', pathNot: '^src/(cli/|import/|inventory/|index\\.ts$)' },
      to: { path: '^src/(import|inventory)/' },
    },
    {
      name: 'core-knows-no-cloud',
      severity: 'error',
      from: { path: '^src/', pathNot: '^src/(cli/|openstack/|operations/openstack\\.ts$|index\\.ts$)' },
      to: { path: '^src/openstack/' },
    },
    {
      name: 'only-the-index-of-components',
      severity: 'error',
      from: { path: '^src/', pathNot: '^src/components/' },
      to: { path: '^src/components/', pathNot: '^src/components/index\\.ts$' },
    },
    {
      name: 'no-cycles',
      severity: 'error',
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ['type-only'] } },
    },
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'node', 'default'] },
  },
};
