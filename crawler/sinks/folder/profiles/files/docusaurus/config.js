// The settings that the exported pages need. All that comes from Confluence is data, in site.json.
const fs = require('node:fs');
const path = require('node:path');
const site = require('./site.json');

const MISREAD_AS_INDEX = /(?:^|\/)(?:readme|([^/]+)\/\1)$/i;
const LIST_OF_A_SPACE = /^[^/]+\/index$/;
// An editor whose name is not known is given by account id or user key.
const USER_ID = /^(?:[0-9a-f]{24,32}|\w+:[0-9a-f-]{36})$/;

async function parseFrontMatter(file) {
  const parsed = await file.defaultParseFrontMatter(file);
  const docs = path.join(__dirname, '..', 'docs');
  const id = path.relative(docs, file.filePath).replaceAll(path.sep, '/').replace(/\.md$/, '');
  const {last_modified_at: date, last_modified_by: author = ''} = parsed.frontMatter;
  const derived = {};
  if (id === site.home) derived.slug = '/';
  else if (MISREAD_AS_INDEX.test(id)) derived.slug = `/${id}`;
  if (LIST_OF_A_SPACE.test(id)) derived.displayed_sidebar = 'defaultSidebar';
  if (date) derived.last_update = author && !USER_ID.test(author) ? {date, author} : {date};
  return {...parsed, frontMatter: {...derived, ...parsed.frontMatter}};
}

// Confluence's tree, and then the pages that were added by hand, each with the others of its folder.
function sidebarItemsGenerator({docs}) {
  const unlisted = new Set(docs.map((doc) => doc.id));
  const top = [];
  const byFolder = new Map([[path.posix.dirname(site.home), top]]);
  let keys = 0;
  function add(siblings, {title: label, id, url, children}) {
    const key = String(keys++);
    const exists = unlisted.delete(id);
    const items = [];
    children.forEach((child) => add(items, child));
    if (items.length) {
      if (exists) byFolder.set(path.posix.dirname(id), items);
      siblings.push({type: 'category', key, label, items, ...(exists && {link: {type: 'doc', id}})});
    } else if (exists) siblings.push({type: 'doc', key, id});
    else if (url) siblings.push({type: 'link', key, label, href: url});
  }
  site.tree.forEach((item) => add(top, item));
  for (const id of unlisted) {
    if (LIST_OF_A_SPACE.test(id)) continue;
    let folder = path.posix.dirname(id);
    while (folder !== '.' && !byFolder.has(folder)) folder = path.posix.dirname(folder);
    (byFolder.get(folder) ?? top).push({type: 'doc', id});
  }
  return top;
}

function remarkExport() {
  function visit(node, inHeading) {
    const size = node.type === 'image' && /#(width|height)=(\d+)$/.exec(node.url);
    const isLink = node.type === 'link' || node.type === 'image';
    if (isLink && !URL.canParse(node.url, 'https://site/')) {
      // Such as http://host:port/ in prose, on which the build would stop.
      return node.children ?? [{type: 'text', value: node.alt}];
    }
    // The table of contents puts an image's text into its HTML as it is.
    if (node.type === 'image' && inHeading) node.alt = node.alt?.replaceAll('<', '‹');
    if (size) {
      const hProperties = {className: ['sized'], style: `${size[1]}: ${size[2]}px`};
      const image = {...node, url: node.url.slice(0, size.index)};
      return [{type: 'sized', data: {hName: 'span', hProperties}, children: [image]}];
    }
    if (node.name === 'a' && node.attributes.every(({name}) => name === 'id')) node.name = 'Anchor';
    node.children &&= node.children.flatMap((child) => visit(child, inHeading || node.type === 'heading'));
    return [node];
  }
  return (root) => void visit(root, false);
}

function exportPlugin() {
  return {
    name: 'confluence-export',
    getThemePath: () => path.join(__dirname, 'theme'),
    getClientModules: () => [require.resolve('katex/dist/katex.min.css'), path.join(__dirname, 'style.css')],
    postBuild({outDir}) {
      for (const [file, html] of Object.entries(site.redirects)) {
        try {
          fs.mkdirSync(path.dirname(path.join(outDir, file)), {recursive: true});
          fs.writeFileSync(path.join(outDir, file), html, {flag: 'wx'});
        } catch (error) {
          console.warn(`No redirect was written: ${error.message}`);
        }
      }
    },
  };
}

module.exports = async () => ({
  title: site.title,
  url: 'https://docs.example.com',
  baseUrl: '/',
  trailingSlash: true,
  onBrokenLinks: 'throw',
  onBrokenAnchors: 'throw',
  future: {
    v4: {removeLegacyPostBuildHeadAttribute: true},
    faster: {swcJsLoader: true, swcJsMinimizer: true, lightningCssMinimizer: true, rspackBundler: true, mdxCrossCompilerCache: true},
    // Git would name the export, not the editor.
    experimental_vcs: false,
  },
  markdown: {
    format: 'mdx',
    mermaid: true,
    // These would rewrite text and code.
    emoji: false,
    mdx1Compat: {comments: false, admonitions: false, headingIds: false},
    hooks: {onBrokenMarkdownLinks: 'throw'},
    parseFrontMatter,
  },
  presets: [
    [
      'classic',
      {
        blog: false,
        docs: {
          routeBasePath: '/',
          exclude: ['**/_*.{md,mdx}', ...site.hidden],
          numberPrefixParser: false,
          showLastUpdateAuthor: true,
          showLastUpdateTime: true,
          sidebarItemsGenerator,
          beforeDefaultRemarkPlugins: [remarkExport],
          remarkPlugins: [(await import('remark-math')).default],
          rehypePlugins: [[(await import('rehype-katex')).default, {strict: false}]],
        },
      },
    ],
  ],
  themes: [
    '@docusaurus/theme-mermaid',
    ['@easyops-cn/docusaurus-search-local', {docsRouteBasePath: '/', indexBlog: false, hashed: true}],
    exportPlugin,
  ],
  themeConfig: {
    navbar: {title: site.title},
    colorMode: {respectPrefersColorScheme: true},
    prism: {
      magicComments: [],
      additionalLanguages: ['bash', 'csharp', 'diff', 'groovy', 'java', 'php', 'powershell', 'ruby', 'scala'],
    },
  },
});
