import type { ScalarTag, Tags } from 'yaml';

// Apart from `Values`, which the library's types reach: its users do not have the package yaml.

/** Helm reads YAML 1.1, where `on` is a switch. But to Helm `2030-01-01`, `12:30`, `.` and `e3` are text. */
export const HELM_YAML = {
  version: '1.1',
  uniqueKeys: false,
  customTags: (tags: Tags): Tags =>
    (tags as ScalarTag[])
      .filter(({ tag, format }) => format !== 'TIME' && !tag.endsWith(':timestamp'))
      .map((each) =>
        each.tag.endsWith(':float') ? { ...each, test: new RegExp(`^(?=[-+]?\\.?\\d)${each.test?.source}`) } : each,
      ),
} as const;
